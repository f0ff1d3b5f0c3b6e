#pragma once

#include "engine/backends/cuda_check.h"
#include "engine/device/backend.h"

namespace squall::backend {

/// An event on the default stream of the current device.
class CudaMark final : public Mark {
 public:
  CudaMark() {
    cudaEvent_t event = nullptr;
    check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    event_.reset(event);
    check(cudaEventRecord(event, kDefaultStream));
  }

  void wait() const override { check(cudaEventSynchronize(event_.get())); }

  bool is_reached() const {
    const cudaError_t status = cudaEventQuery(event_.get());
    // CUDA may record "not ready" as its last error. It is cleared here, or the check after the
    // next kernel launch would report it.
    if (status == cudaErrorNotReady) {
      cudaGetLastError();
    } else {
      check(status);
    }
    return status == cudaSuccess;
  }

 private:
  Owned<cudaEvent_t, cudaEventDestroy> event_;
};

}  // namespace squall::backend

// Sums arrays across the GPUs of a job with NCCL. The communicator is non-blocking and is polled
// here, so that a rank that has died causes an error at a deadline instead of a hang inside NCCL.
#include <nccl.h>

#include <chrono>
#include <thread>

#include "engine/backends/cuda_check.h"
#include "engine/device/backend.h"

namespace squall::backend {
namespace {

/// A sum starts just after all the ranks have met, so this deadline has to cover only the transfer,
/// and not a wait for a slow rank.
constexpr int kSecondsForSum = 300;

[[noreturn]] void give_up(const std::string& reason) {
  throw std::runtime_error("NCCL failed: " + reason +
                           ". NCCL_DEBUG=WARN shows more, and --backend gloo does without it.");
}

bool is_done(ncclResult_t result) {
  if (result != ncclSuccess && result != ncclInProgress) give_up(ncclGetErrorString(result));
  return result == ncclSuccess;
}

bool is_stream_idle() {
  const cudaError_t status = cudaStreamQuery(nullptr);
  // CUDA may record "not ready" as its last error. It is cleared here, or the check after the next
  // kernel launch would report it.
  if (status == cudaErrorNotReady) {
    cudaGetLastError();
  } else {
    check(status);
  }
  return status == cudaSuccess;
}

class NcclRing final : public Ring {
 public:
  explicit NcclRing(const RingPlace& place) : device_(place.device) {
    ncclUniqueId id{};
    place.id.copy(id.internal, sizeof id.internal);
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    check(cudaSetDevice(device_));
    is_done(ncclCommInitRankConfig(&communicator_, place.size, id, place.rank, &config));
    wait(place.seconds);
  }

  ~NcclRing() override { ncclCommAbort(communicator_); }

  void sum(float* values, int64_t count) override {
    check(cudaSetDevice(device_));
    is_done(ncclAllReduce(values, values, count, ncclFloat, ncclSum, communicator_, nullptr));
    wait(kSecondsForSum);
  }

 private:
  /// Waits until NCCL has queued its work and the device has done it. Throws at the deadline.
  void wait(int seconds) const {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(seconds);
    for (;; std::this_thread::yield()) {
      ncclResult_t state = ncclSuccess;
      is_done(ncclCommGetAsyncError(communicator_, &state));
      if (is_done(state) && is_stream_idle()) return;
      if (std::chrono::steady_clock::now() > deadline)
        give_up("no answer from the other ranks in " + std::to_string(seconds) + " s");
    }
  }

  int device_;
  ncclComm_t communicator_ = nullptr;
};

}  // namespace

std::string new_ring_id() {
  ncclUniqueId id{};
  is_done(ncclGetUniqueId(&id));
  return {id.internal, sizeof id.internal};
}

std::unique_ptr<Ring> join_ring(const RingPlace& place) {
  return std::make_unique<NcclRing>(place);
}

}  // namespace squall::backend

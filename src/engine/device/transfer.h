// Moving rows and arrays to a device and back. Copies to it go through pinned memory and are only
// queued, unless they say otherwise.
#pragma once

#include "engine/device/device.h"
#include "engine/device/rows.h"
#include "engine/kernels/tensors.h"

namespace squall {

/// Returns libtorch's name for the device. A null device means the CPU.
c10::Device torch_device(const Device* device);

/// Rows on a device. If `places` is undefined, they are the `staged` rows themselves. Otherwise
/// `places` picks them from `resident` and `staged`, as `elements::GatherRows` describes.
struct DeviceRows {
  at::Tensor staged, resident, places;
};

inline Rows as_rows(at::Tensor values) {
  return {{}, std::make_shared<DeviceRows>(std::move(values))};
}

/// Copies the rows into one matrix on `device`, which may be the CPU.
at::Tensor stage(c10::Device device, const RowView& rows);

/// Returns the rows as one matrix of floats on `device`.
at::Tensor gather_on(c10::Device device, const Rows& rows);

/// `upload` and `download` wait for the copy to finish, and allocate no pinned memory for it.
void upload(std::span<const float> from, const at::Tensor& to);
void download(const at::Tensor& from, std::span<float> to);

/// Lets one thread copy while another's kernels run.
class CopyStream {
 public:
  explicit CopyStream(c10::Device device);

  /// Copies the rows and any places to the device. They have arrived when this returns.
  DeviceRows send(const RowView& staged, std::span<const int64_t> places) const;

 private:
  c10::Stream copies_, kernels_;
};

}  // namespace squall

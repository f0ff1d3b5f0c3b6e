// Moving rows and arrays to a device and back. Copies to it go through pinned memory and are only
// queued, unless they say otherwise.
#pragma once

#include "engine/device/device.h"
#include "engine/device/rows.h"
#include "engine/kernels/tensors.h"

namespace squall {

/// The CPU for null.
c10::Device torch_device(const Device* device);

/// The `staged` rows as they are or, if there are `places`, as `elements::GatherRows` picks them.
struct DeviceRows {
  at::Tensor staged, resident, places;
};

inline Rows as_rows(at::Tensor values) {
  return {{}, std::make_shared<DeviceRows>(std::move(values))};
}

/// A copy of the rows, which may be on the CPU too.
at::Tensor stage(c10::Device device, const RowView& rows);

/// The rows as one matrix of floats.
at::Tensor gather_on(c10::Device device, const Rows& rows);

/// These two wait for the copy, and need no memory of their own.
void upload(std::span<const float> from, const at::Tensor& to);
void download(const at::Tensor& from, std::span<float> to);

/// Lets one thread copy while another's kernels run.
class CopyStream {
 public:
  explicit CopyStream(c10::Device device);

  /// Stages the rows and any places. They have arrived when it returns.
  DeviceRows send(const RowView& staged, std::span<const int64_t> places) const;

 private:
  c10::Stream copies_, kernels_;
};

}  // namespace squall

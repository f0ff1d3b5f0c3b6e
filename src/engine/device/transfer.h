// Moving rows and arrays to a device and back. Copies to it go through pinned memory and are only
// queued, unless they say otherwise.
#pragma once

#include <mutex>

#include "engine/device/device.h"
#include "engine/device/rows.h"
#include "engine/kernels/tensors.h"

namespace squall {

/// Returns libtorch's name for the device. A null device means the CPU.
c10::Device torch_device(const Device* device);

/// Rows on a device. If `places` is undefined, they are the `staged` rows themselves. Otherwise
/// `places` picks them from `resident` and `staged`, as `elements::GatherRows` describes.
struct DeviceRows {
  /// The rows are floats or half floats, and the places are int32.
  at::Tensor staged, resident, places;
  /// Whether a place may be the slot of a row on another GPU. `gather_on` cannot read those.
  bool names_peers = false;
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

/// Lets threads copy while another's kernels run. Each thread that is copying has a stream to
/// itself. There are no more streams than that, because the allocator keeps freed memory by stream.
class CopyStreams {
 public:
  explicit CopyStreams(c10::Device device) : device_(device) {}

  /// Any thread may call it. Copies the tensors to the device, for use on its default stream. They
  /// have arrived when this returns. An undefined tensor stays undefined.
  Tensors send(Tensors tensors) const;

 private:
  c10::Stream take() const;

  c10::Device device_;
  mutable std::mutex mutex_;
  mutable std::vector<c10::Stream> idle_;
};

}  // namespace squall

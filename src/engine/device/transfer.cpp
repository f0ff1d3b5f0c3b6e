#include "engine/device/transfer.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>
#include <c10/core/StreamGuard.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include "base/parallel.h"
#include "engine/device/ops.h"

namespace squall {

c10::Device torch_device(const Device* device) {
  if (device == nullptr) return c10::kCPU;
  return {c10::Device(device->facts.type).type(),
          static_cast<c10::DeviceIndex>(device->facts.index)};
}

std::vector<Rows> as_rows(std::vector<RowView> views) {
  std::vector<Rows> rows;
  for (RowView& view : views) rows.push_back({std::move(view)});
  return rows;
}

RowView on_host(Rows rows) {
  if (!rows.device) return std::move(rows.host);
  return RowView::of(as_matrix(gather_on(rows.device->staged.device(), rows)));
}

std::vector<RowView> on_host(std::vector<Rows> rows) {
  std::vector<RowView> views;
  for (Rows& some : rows) views.push_back(on_host(std::move(some)));
  return views;
}

at::Tensor stage(c10::Device device, const RowView& rows) {
  if (device.is_cpu()) return as_tensor(rows.gather());
  const at::Tensor pinned = pinned_tensor({rows.size(), rows.width}, at::kFloat);
  auto* out = pinned.data_ptr<float>();
  parallel_for(rows.size(), 1 << 12, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i)
      std::copy_n(rows.rows[i], rows.width, out + i * rows.width);
  });
  return send_to(device, pinned);
}

at::Tensor gather_on(c10::Device device, const Rows& rows) {
  if (!rows.device) return stage(device, rows.host);
  const auto& [staged, resident, places, names_peers] = *rows.device;
  ensure(!names_peers, "rows are gathered from one GPU");
  return places.defined() ? device_ops::gather_rows(resident, staged, places)
                          : staged.detach().to(at::kFloat);
}

void upload(std::span<const float> from, const at::Tensor& to) {
  if (!from.empty()) to.copy_(at::from_blob(const_cast<float*>(from.data()), to.sizes()));
}

void download(const at::Tensor& from, std::span<float> to) {
  if (!to.empty()) at::from_blob(to.data(), from.sizes()).copy_(from);
}

c10::Stream CopyStreams::take() const {
  const std::scoped_lock lock(mutex_);
  if (idle_.empty())
    return c10::impl::VirtualGuardImpl(device_.type()).getStreamFromGlobalPool(device_);
  const c10::Stream stream = idle_.back();
  idle_.pop_back();
  return stream;
}

Tensors CopyStreams::send(Tensors tensors) const {
  const c10::Stream copies = take(),
                    kernels = c10::impl::VirtualGuardImpl(device_.type()).getDefaultStream(device_);
  const c10::StreamGuard guard(copies);
  for (at::Tensor& tensor : tensors) {
    if (!tensor.defined()) continue;
    tensor = send_to(device_, tensor);
    // The tensor was allocated on the copy stream. The allocator must learn that the kernels'
    // stream reads it too, or it could give its memory to the next copy too early.
    if (tensor.numel() > 0) tensor.record_stream(kernels);
  }
  copies.synchronize();
  const std::scoped_lock lock(mutex_);
  idle_.push_back(copies);
  return tensors;
}

}  // namespace squall

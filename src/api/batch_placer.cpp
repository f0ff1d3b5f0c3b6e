// Index arrays are copied from pinned memory on a copy stream, and have arrived before the batch is
// queued. Features are gathered by a kernel on the default stream, which nobody waits for on the
// host. Instead, the stream of whoever takes the batch waits for an event behind that kernel.
#include "api/batch_placer.h"

#include <ATen/Context.h>
#include <ATen/DLConvertor.h>
#include <c10/core/DeviceGuard.h>
#include <c10/core/Event.h>

#include <future>

#include "base/text.h"

namespace squall::api {
namespace {

template <typename T>
at::Tensor pin(const Values<T>& values) {
  at::Tensor pinned =
      pinned_tensor({values.rows, values.width}, c10::CppTypeToScalarType<T>::value);
  std::ranges::copy(values.all(), pinned.data_ptr<T>());
  return pinned;
}

template <typename T>
void share(const at::Tensor& tensor, Values<T>& values) {
  const DLDevice device = at::torchDeviceToDLDevice(tensor.device());
  values = {tensor.data_ptr<T>(),
            tensor.size(0),
            tensor.size(1),
            std::make_shared<at::Tensor>(tensor),
            {device.device_type, device.device_id}};
}

void for_each_copied_array(Batch& batch, const auto& visit) {
  for (Block& block : batch.blocks) {
    for (auto& [name, edges] : block.edges) visit(edges);
    for (auto& [name, features] : block.edge_features) visit(features);
  }
  if (batch.labels) visit(*batch.labels);
  for (auto& [name, links] : batch.links) {
    visit(links.edges);
    visit(links.negatives);
  }
}

}  // namespace

Device open_device(const std::string& name) {
  const auto parts = split(name, ":");
  const int64_t index = parts.size() == 2 ? parse_integer(parts[1]).value_or(-1) : -1;
  if (index < 0 || index > INT8_MAX)
    reject("device is {}, and must be a kind and a number, such as 'cuda:0'", quote(name));
  // Opening makes the device the thread's current one, and the caller's must stay as it is.
  Device device{std::async(std::launch::async, backend::open, static_cast<int>(index)).get()};
  backend::Opened& facts = device.facts;
  if (facts.why_not.empty() && (facts.type != parts[0] || facts.index != index))
    facts.why_not = fmt::format("Squall sees no device {}", quote(name));
  if (facts.why_not.empty()) at::globalContext().lazyInitDevice(torch_device(&device).type());
  return device;
}

std::string why_not_on_device(const std::string& device) {
  return open_device(device).facts.why_not;
}

std::function<void()> BatchPlacer::place(Batch& batch, const ByName<squall::Rows>& features) const {
  const c10::DeviceGuard guard(device_);
  Tensors tensors;
  for_each_copied_array(batch, [&](const auto& values) { tensors.push_back(pin(values)); });
  tensors = copies_.send(std::move(tensors));
  size_t next = 0;
  for_each_copied_array(batch, [&](auto& values) { share(tensors[next++], values); });
  for (const auto& [name, rows] : features)
    share(tensors.emplace_back(gather_on(device_, rows)), batch.features[name]);

  const auto gathered = std::make_shared<c10::Event>(device_.type());
  gathered->record(c10::impl::VirtualGuardImpl(device_.type()).getDefaultStream(device_));
  return [device = device_, gathered, tensors = std::move(tensors)] {
    const c10::Stream stream = c10::impl::VirtualGuardImpl(device.type()).getStream(device);
    gathered->block(stream);
    // Once the caller lets go of an array, its memory must not be reused until that stream is done.
    for (const at::Tensor& tensor : tensors) {
      if (tensor.numel() > 0) tensor.record_stream(stream);
    }
  };
}

}  // namespace squall::api

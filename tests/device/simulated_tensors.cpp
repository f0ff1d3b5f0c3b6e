// The simulated device as libtorch's spare backend: streams, events, copies and views. Every other
// operator flushes its stream, and runs on copies of its arguments on the CPU.
#include <ATen/EmptyTensor.h>
#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <ATen/native/CPUFallback.h>
#include <ATen/ops/_reshape_alias_native.h>
#include <ATen/ops/as_strided_native.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/native_batch_norm.h>
#include <ATen/ops/unfold_native.h>
#include <ATen/ops/view_native.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <torch/library.h>

#include <atomic>

#include "simulated_counts.h"
#include "simulated_memory.h"
#include "simulated_streams.h"
#include "simulation.h"

namespace squall::simulation {
namespace {

constexpr c10::DeviceType kType = c10::DeviceType::PrivateUse1;
constexpr c10::DispatchKeySet kKeys(c10::DispatchKey::PrivateUse1);

int number_of(const c10::Stream& stream) { return static_cast<int>(stream.id()); }

/// A question never finds queued work done, but the next one does, so that a loop of them ends.
bool query(Point point) {
  const bool was_reached = is_reached(point);
  flush(point);
  return was_reached;
}

/// An event is a `Point`, once it has been recorded.
class Guard final : public c10::impl::DeviceGuardImplInterface {
 public:
  c10::DeviceType type() const override { return kType; }
  c10::Device getDevice() const override { return own_device(); }
  c10::Device exchangeDevice(c10::Device /*device*/) const override { return getDevice(); }
  void setDevice(c10::Device device) const override { device_index = device.index(); }
  void uncheckedSetDevice(c10::Device /*device*/) const noexcept override {}
  c10::DeviceIndex deviceCount() const noexcept override { return 8; }
  void synchronizeDevice(c10::DeviceIndex /*device*/) const override { wait_for_device(); }

  c10::Stream getStream(c10::Device device) const override {
    return c10::Stream(c10::Stream::UNSAFE, device, current_stream);
  }
  c10::Stream getDefaultStream(c10::Device device) const override {
    return c10::Stream(c10::Stream::UNSAFE, device, kDefaultStream);
  }
  c10::Stream getStreamFromGlobalPool(c10::Device device, bool /*urgent*/) const override {
    static std::atomic<int> taken = 0;
    return c10::Stream(c10::Stream::UNSAFE, device, 1 + taken++ % kPoolStreams);
  }
  c10::Stream getNewStream(c10::Device device, int /*priority*/) const override {
    return getStreamFromGlobalPool(device, false);
  }
  c10::Stream exchangeStream(c10::Stream stream) const override {
    return c10::Stream(c10::Stream::UNSAFE, stream.device(),
                       std::exchange(current_stream, number_of(stream)));
  }
  bool queryStream(const c10::Stream& stream) const override {
    return query(end_of(number_of(stream)));
  }
  void synchronizeStream(const c10::Stream& stream) const override {
    wait(end_of(number_of(stream)));
  }
  void recordDataPtrOnStream(const c10::DataPtr& block, const c10::Stream& stream) const override {
    record_stream(block, number_of(stream));
  }

  void record(void** event, const c10::Stream& stream, c10::DeviceIndex /*device*/,
              c10::EventFlag /*flag*/) const override {
    if (*event == nullptr) *event = new Point;
    *static_cast<Point*>(*event) = end_of(number_of(stream));
  }
  void block(void* event, const c10::Stream& stream) const override {
    if (event != nullptr) enqueue_wait(number_of(stream), *static_cast<Point*>(event));
  }
  bool queryEvent(void* event) const override {
    return event == nullptr || query(*static_cast<Point*>(event));
  }
  void synchronizeEvent(void* event) const override {
    if (event != nullptr) wait(*static_cast<Point*>(event));
  }
  void destroyEvent(void* event, c10::DeviceIndex /*device*/) const noexcept override {
    delete static_cast<Point*>(event);
  }
};

struct Hooks final : at::PrivateUse1HooksInterface {
  bool isBuilt() const override { return true; }
  bool isAvailable() const override { return true; }
  bool hasPrimaryContext(c10::DeviceIndex /*index*/) const override { return true; }
  c10::Allocator* getPinnedMemoryAllocator() const override { return pinned_allocator(); }
  bool isPinnedPtr(const void* address) const override { return is_pinned(address); }
};

/// Where a tensor's values are. It does not keep them there, as a real queue would not.
struct Place {
  void* data;
  std::vector<int64_t> sizes, strides;
  at::ScalarType type;

  explicit Place(const at::Tensor& tensor)
      : data(tensor.is_cpu() ? tensor.data_ptr() : reveal(tensor.data_ptr())),
        sizes(tensor.sizes().vec()),
        strides(tensor.strides().vec()),
        type(tensor.scalar_type()) {}

  at::Tensor on_cpu() const { return at::from_blob(data, sizes, strides, type); }
};

at::Tensor empty(c10::IntArrayRef shape, std::optional<at::ScalarType> type,
                 std::optional<at::Layout> /*layout*/, std::optional<at::Device> /*device*/,
                 std::optional<bool> /*pinned*/, std::optional<at::MemoryFormat> format) {
  return at::detail::empty_generic(shape, c10::GetAllocator(kType), kKeys,
                                   type.value_or(at::kFloat), format);
}

at::Tensor empty_strided(c10::IntArrayRef shape, c10::IntArrayRef strides,
                         std::optional<at::ScalarType> type, std::optional<at::Layout> /*layout*/,
                         std::optional<at::Device> /*device*/, std::optional<bool> /*pinned*/) {
  return at::detail::empty_strided_generic(shape, strides, c10::GetAllocator(kType), kKeys,
                                           type.value_or(at::kFloat));
}

void count_copy(bool is_to_host, int64_t bytes) {
  count_call(0);
  ++counts.copies;
  (is_to_host ? counts.bytes_to_host : counts.bytes_to_device) += bytes;
}

at::Tensor copy(const at::Tensor& from, const at::Tensor& to, bool non_blocking) {
  if (to.numel() == 0) return to;
  const bool is_for_operator = DeviceWork::is_under_way();
  const DeviceWork own;
  const auto work = [source = Place(from), target = Place(to)] {
    target.on_cpu().copy_(source.on_cpu());
  };
  if (is_for_operator) {
    work();
    return to;
  }
  if (!from.is_cpu() && !to.is_cpu()) {
    count_call(1);
    enqueue(current_stream, work);
    return to;
  }
  const at::Tensor& host = to.is_cpu() ? to : from;
  count_copy(to.is_cpu(), to.numel() * host.element_size());
  const Point end =
      enqueue(current_stream, [work, kept = hold_pinned(host.storage().data_ptr())] { work(); });
  // CUDA may wait for a copy of pageable memory, and libtorch puts scattered values through that.
  if (!non_blocking || !is_pinned(host.data_ptr()) || !host.is_contiguous()) wait(end);
  return to;
}

/// Takes an operator's turn in the stream, so that it can run at once.
void begin_operator(int64_t launches) {
  count_call(launches);
  flush(enqueue(current_stream, [] {}));
}

at::Tensor resize_and_copy(const at::Tensor& from, const at::Tensor& to) {
  if (from.sizes() != to.sizes()) {
    const at::Tensor fresh = to.new_empty(from.sizes());
    to.unsafeGetTensorImpl()->set_storage_keep_dtype(fresh.storage());
    to.unsafeGetTensorImpl()->set_sizes_and_strides(fresh.sizes(), fresh.strides(), 0);
  }
  return copy(from, to, false);
}

/// Its schema does not say that it changes the running figures.
std::tuple<at::Tensor, at::Tensor, at::Tensor> batch_norm(
    const at::Tensor& x, const std::optional<at::Tensor>& weight,
    const std::optional<at::Tensor>& bias, const std::optional<at::Tensor>& mean,
    const std::optional<at::Tensor>& variance, bool training, double momentum, double epsilon) {
  const DeviceWork own;
  begin_operator(1);
  const auto host = [](const std::optional<at::Tensor>& tensor) {
    return tensor && tensor->defined() ? Place(*tensor).on_cpu() : at::Tensor();
  };
  const auto [out, centre, scale] = at::native_batch_norm(
      host(x), host(weight), host(bias), host(mean), host(variance), training, momentum, epsilon);
  return {out.to(x.device()), centre.to(x.device()), scale.to(x.device())};
}

at::Scalar item(const at::Tensor& tensor) { return tensor.cpu().item(); }

/// Whether the host needs a result of the operator, if only to know the shape of another.
bool makes_host_wait(const c10::OperatorHandle& op, c10::ArrayRef<c10::IValue> arguments) {
  if (op.schema().name() != "aten::index")
    return op.hasTag(at::Tag::data_dependent_output) || op.hasTag(at::Tag::dynamic_output_shape);
  return std::ranges::any_of(arguments[1].toListRef(), [](const c10::IValue& index) {
    return index.isTensor() && index.toTensor().scalar_type() == at::kBool;
  });
}

void run_on_cpu(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const DeviceWork own;
  const auto arguments = torch::jit::last(stack, op.schema().arguments().size());
  const auto check = [&](const c10::IValue& argument) {
    const at::Tensor tensor = argument.isTensor() ? argument.toTensor() : at::Tensor();
    TORCH_CHECK(!tensor.defined() || !tensor.is_cpu() || tensor.dim() == 0, op.schema().name(),
                " has tensors on the device and on the CPU");
  };
  for (const c10::IValue& argument : arguments) {
    check(argument);
    if (argument.isList()) std::ranges::for_each(argument.toListRef(), check);
  }
  begin_operator(op.schema().name() == "aten::resize_" ? 0 : 1);
  if (makes_host_wait(op, arguments)) wait(end_of(current_stream));
  at::native::cpu_fallback(op, stack, /*error_on_views=*/true);
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  library.impl("empty.memory_format", empty);
  library.impl("empty_strided", empty_strided);
  library.impl("_copy_from", copy);
  library.impl("_copy_from_and_resize", resize_and_copy);
  library.impl("_local_scalar_dense", item);
  library.impl("native_batch_norm", batch_norm);
  library.impl("as_strided", at::native::as_strided_tensorimpl);
  library.impl("unfold", at::native::unfold);
  library.impl("view", at::native::view);
  library.impl("_reshape_alias", at::native::_reshape_alias);
  library.impl("record_stream", [](at::Tensor& tensor, c10::Stream stream) {
    record_stream(tensor.storage().data_ptr(), number_of(stream));
  });
}

TORCH_LIBRARY_IMPL(_, PrivateUse1, library) {
  library.fallback(torch::CppFunction::makeFromBoxedFunction<&run_on_cpu>());
}

}  // namespace

void register_with_torch() {
  if (at::isPrivateUse1HooksRegistered()) return;
  static Hooks hooks;
  static const Guard guard;
  static const c10::impl::DeviceGuardImplRegistrar registrar(kType, &guard);
  c10::register_privateuse1_backend("privateuseone");
  c10::SetAllocator(kType, device_allocator());
  at::RegisterPrivateUse1HooksInterface(&hooks);
  write_counts_at_exit([] { return int{device_index}; });
}

}  // namespace squall::simulation

// The simulated device as libtorch's spare backend: memory, copies and views. Every other operator
// runs on copies of its arguments on the CPU.
#include <ATen/EmptyTensor.h>
#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <ATen/native/CPUFallback.h>
#include <ATen/ops/_reshape_alias_native.h>
#include <ATen/ops/as_strided_native.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/native_batch_norm.h>
#include <ATen/ops/view_native.h>
#include <c10/core/CPUAllocator.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <malloc.h>
#include <torch/library.h>

#include <ATen/ops/unfold_native.h>
#include <atomic>

#include "simulation.h"

namespace squall::simulation {
namespace {

constexpr c10::DeviceType kType = c10::DeviceType::PrivateUse1;
constexpr c10::DispatchKeySet kKeys(c10::DispatchKey::PrivateUse1);

/// A process has one device, whose number it sets once. Nothing is queued, so streams are a name.
class Guard final : public c10::impl::DeviceGuardImplInterface {
 public:
  static inline std::atomic<c10::DeviceIndex> index = 0;

  c10::DeviceType type() const override { return kType; }
  c10::Device getDevice() const override { return {kType, index}; }
  c10::Device exchangeDevice(c10::Device /*device*/) const override { return getDevice(); }
  void setDevice(c10::Device device) const override { index = device.index(); }
  void uncheckedSetDevice(c10::Device /*device*/) const noexcept override {}
  c10::DeviceIndex deviceCount() const noexcept override { return 8; }
  c10::Stream getStream(c10::Device device) const override {
    return c10::Stream(c10::Stream::DEFAULT, device);
  }
  c10::Stream getDefaultStream(c10::Device device) const override { return getStream(device); }
  c10::Stream getStreamFromGlobalPool(c10::Device device, bool /*urgent*/) const override {
    return getStream(device);
  }
  c10::Stream exchangeStream(c10::Stream stream) const override { return stream; }
  void synchronizeStream(const c10::Stream& /*stream*/) const override {}
  void record(void** /*event*/, const c10::Stream& /*stream*/, c10::DeviceIndex /*device*/,
              c10::EventFlag /*flag*/) const override {}
  void block(void* /*event*/, const c10::Stream& /*stream*/) const override {}
};

class Memory final : public c10::Allocator {
 public:
  c10::DataPtr allocate(size_t bytes) override {
    TORCH_CHECK_WITH(OutOfMemoryError, used + static_cast<int64_t>(bytes) <= capacity_bytes(),
                     "CUDA out of memory. Tried to allocate ", bytes, " bytes");
    void* memory = bytes == 0 ? nullptr : malloc(bytes);
    used += malloc_usable_size(memory);
    // What is read before it is written shows up as NaN.
    std::fill_n(static_cast<char*>(memory), bytes, -1);
    return {flip_mark(memory), memory, &release, Guard().getDevice()};
  }
  void copy_data(void* to, const void* from, size_t bytes) const override {
    default_copy_data(reveal(to), reveal(from), bytes);
  }

 private:
  static void release(void* memory) {
    used -= malloc_usable_size(memory);
    free(memory);
  }
  static inline std::atomic<int64_t> used = 0;
};

struct Hooks final : at::PrivateUse1HooksInterface {
  bool isBuilt() const override { return true; }
  bool isAvailable() const override { return true; }
  bool hasPrimaryContext(c10::DeviceIndex /*index*/) const override { return true; }
  c10::Allocator* getPinnedMemoryAllocator() const override { return c10::GetCPUAllocator(); }
};

at::Tensor on_cpu(const at::Tensor& tensor) {
  if (tensor.is_cpu()) return tensor;
  return at::from_blob(reveal(tensor.data_ptr()), tensor.sizes(), tensor.strides(),
                       tensor.scalar_type());
}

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

at::Tensor copy(const at::Tensor& from, const at::Tensor& to, bool /*non_blocking*/) {
  if (to.numel() > 0) on_cpu(to).copy_(on_cpu(from));
  return to;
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
  const auto host = [](const std::optional<at::Tensor>& tensor) {
    return tensor ? on_cpu(*tensor) : at::Tensor();
  };
  const auto [out, centre, scale] = at::native_batch_norm(
      on_cpu(x), host(weight), host(bias), host(mean), host(variance), training, momentum, epsilon);
  return {out.to(x.device()), centre.to(x.device()), scale.to(x.device())};
}

void run_on_cpu(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const auto check = [&](const c10::IValue& argument) {
    const at::Tensor tensor = argument.isTensor() ? argument.toTensor() : at::Tensor();
    TORCH_CHECK(!tensor.defined() || !tensor.is_cpu() || tensor.dim() == 0, op.schema().name(),
                " has tensors on the device and on the CPU");
  };
  for (const c10::IValue& argument : torch::jit::last(stack, op.schema().arguments().size())) {
    check(argument);
    if (argument.isList()) std::ranges::for_each(argument.toListRef(), check);
  }
  at::native::cpu_fallback(op, stack, /*error_on_views=*/true);
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  library.impl("empty.memory_format", empty);
  library.impl("empty_strided", empty_strided);
  library.impl("_copy_from", copy);
  library.impl("_copy_from_and_resize", resize_and_copy);
  library.impl("native_batch_norm", batch_norm);
  library.impl("as_strided", at::native::as_strided_tensorimpl);
  library.impl("unfold", at::native::unfold);
  library.impl("view", at::native::view);
  library.impl("_reshape_alias", at::native::_reshape_alias);
  library.impl("record_stream", [](at::Tensor& /*tensor*/, c10::Stream /*stream*/) {});
}

TORCH_LIBRARY_IMPL(_, PrivateUse1, library) {
  library.fallback(torch::CppFunction::makeFromBoxedFunction<&run_on_cpu>());
}

}  // namespace

void register_with_torch() {
  if (at::isPrivateUse1HooksRegistered()) return;
  static Memory memory;
  static Hooks hooks;
  static const Guard guard;
  static const c10::impl::DeviceGuardImplRegistrar registrar(kType, &guard);
  c10::register_privateuse1_backend("privateuseone");
  c10::SetAllocator(kType, &memory);
  at::RegisterPrivateUse1HooksInterface(&hooks);
}

}  // namespace squall::simulation

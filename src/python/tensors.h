// Arrays pass between C++ and torch without a copy: `Values` as matrices, and `Nodes` as vectors.
// They pass through DLPack, and those that go to torch may be on a device.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include "squall/values.h"

namespace nanobind::detail {

template <typename T>
struct type_caster<squall::api::Values<T>> {
  using Tensor = ndarray<pytorch, T, ndim<2>, c_contig, device::cpu>;
  NB_TYPE_CASTER(squall::api::Values<T>, const_name("torch.Tensor"))

  bool from_python(handle source, uint8_t flags, cleanup_list* cleanup) noexcept {
    if (!tensor.from_python(source, flags, cleanup)) return false;
    value = {tensor.value.data(), static_cast<int64_t>(tensor.value.shape(0)),
             static_cast<int64_t>(tensor.value.shape(1))};
    return true;
  }

  static handle from_cpp(const Value& values, rv_policy /*policy*/, cleanup_list* cleanup) {
    using Owner = std::shared_ptr<const void>;
    const capsule owner(new Owner(values.owner),
                        [](void* held) noexcept { delete static_cast<Owner*>(held); });
    using Anywhere = ndarray<pytorch, T, ndim<2>, c_contig>;
    const Anywhere made(values.data,
                        {static_cast<size_t>(values.rows), static_cast<size_t>(values.width)},
                        owner, {}, dtype<T>(), values.memory.type, values.memory.index);
    return make_caster<Anywhere>::from_cpp(made, rv_policy::reference, cleanup);
  }

  make_caster<Tensor> tensor;
};

template <>
struct type_caster<squall::api::Nodes> {
  NB_TYPE_CASTER(squall::api::Nodes, const_name("torch.Tensor"))

  bool from_python(handle source, uint8_t flags, cleanup_list* cleanup) noexcept {
    if (!tensor.from_python(source, flags, cleanup)) return false;
    value = {tensor.value.data(), tensor.value.size()};
    return true;
  }

  make_caster<ndarray<const int64_t, ndim<1>, c_contig, device::cpu>> tensor;
};

}  // namespace nanobind::detail

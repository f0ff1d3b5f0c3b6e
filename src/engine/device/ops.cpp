// Runs the device kernels on tensors. The segments of all the terms that read one table are joined
// into one list, so that a single launch computes all their means. The backward pass is the same
// kernel, run on the edges after a stable sort by source. It therefore needs no atomic additions,
// and it adds in the same order in every run.
#include "engine/device/ops.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/searchsorted.h>

#include "base/error.h"
#include "base/parallel.h"
#include "engine/device/backend.h"

namespace squall::device_ops {
namespace {

/// Returns the address of a tensor's elements on the device, or null if it has none.
/// `Stored` is the type of the elements, and `T` is the type as which the kernel reads them.
template <typename T, typename Stored = T>
T* address(const at::Tensor& tensor) {
  if (!tensor.defined() || tensor.numel() == 0) return nullptr;
  ensure(!tensor.is_cpu() && tensor.is_contiguous(), "a kernel's arrays are whole, on the device");
  return reinterpret_cast<T*>(tensor.data_ptr<Stored>());
}

/// The same, but null also if the elements are not of the type `Stored`.
template <typename T, typename Stored = T>
T* address_if(const at::Tensor& tensor) {
  return tensor.defined() && tensor.dtype().Match<Stored>() ? address<T, Stored>(tensor) : nullptr;
}

at::Tensor new_matrix(c10::Device device, int64_t rows, int64_t width) {
  return at::empty({rows, width}, at::TensorOptions(device).dtype(at::kFloat));
}

at::Tensor sum_runs(const at::Tensor& table, const at::Tensor& offsets, const at::Tensor& members,
                    const at::Tensor& scales) {
  const at::Tensor whole = table.detach().contiguous();
  at::Tensor out = new_matrix(table.device(), offsets.size(0) - 1, table.size(1));
  backend::run(
      table.get_device(),
      elements::SumRuns{out.size(0), out.size(1), address<float>(whole), address<int64_t>(offsets),
                        address<int32_t>(members), address<float>(scales), address<float>(out)});
  return out;
}

/// Returns a matrix for each list, whose rows are the means of that list's segments.
Tensors segment_means(const at::Tensor& table, const std::vector<const Segments*>& lists) {
  Segments all;
  Buffer<float> inverses;
  std::vector<int64_t> sizes;
  for (const Segments* some : lists) {
    sizes.push_back(some->size());
    for (int64_t i = 0; i < some->size(); ++i) {
      all.offsets.push_back(std::ssize(all.sources) + some->offsets[i + 1]);
      inverses.push_back(1 / static_cast<float>(some->degree(i)));
    }
    all.sources.insert(all.sources.end(), some->sources.begin(), some->sources.end());
  }
  const at::Tensor offsets = send_to<int64_t>(table.device(), all.offsets),
                   sources = send_to<int32_t>(table.device(), all.sources),
                   scales = send_to<float>(table.device(), inverses);
  const at::Tensor means = sum_runs(table, offsets, sources, scales);
  record_backward({table}, {means}, [=, rows = table.size(0)](const Tensors& gradients) {
    const auto [sorted, edges] = sources.sort(std::optional(true), 0);
    const at::Tensor segments = at::searchsorted(offsets.slice(0, 1), edges, /*out_int32=*/true,
                                                 /*right=*/true);
    return Tensors{sum_runs(gradients[0].mul(scales.unsqueeze(1)),
                            at::searchsorted(sorted, at::arange(rows + 1, sorted.options())),
                            segments, {})};
  });
  return sizes.size() == 1 ? Tensors{means} : means.split_with_sizes(sizes);
}

elements::AdamState state_of(const AdamTensors& state) {
  return {address<float>(state.values), address<float>(state.first), address<float>(state.second)};
}

}  // namespace

at::Tensor gather_rows(const at::Tensor& resident, const at::Tensor& staged,
                       const at::Tensor& places) {
  at::Tensor out =
      new_matrix(places.device(), places.size(0), (resident.defined() ? resident : staged).size(1));
  backend::run(
      places.get_device(),
      elements::GatherRows{out.size(0), out.size(1), address_if<float>(resident),
                           address_if<uint16_t, at::Half>(resident), address_if<float>(staged),
                           address_if<uint16_t, at::Half>(staged), address<int32_t>(places),
                           address<float>(out)});
  return out;
}

at::Tensor multiply(const at::Tensor& left, const at::Tensor& right, bool in_bfloat16) {
  return in_bfloat16 ? left.to(at::kBFloat16).mm(right.to(at::kBFloat16)).to(at::kFloat)
                     : left.mm(right);
}

Tensors mean_project(std::span<const Table> tables, std::span<const Term> terms,
                     std::span<const int64_t> output_rows, const at::Tensor& bias,
                     bool in_bfloat16) {
  Tensors outputs;
  for (const int64_t rows : output_rows) outputs.push_back(bias.expand({rows, bias.size(0)}));
  std::vector<Tensors> products(outputs.size());
  std::vector<Buffer<LocalId>> dests(outputs.size());
  for (int table = 0; table < std::ssize(tables); ++table) {
    std::vector<const Term*> readers;
    std::vector<const Segments*> lists;
    for (const Term& term : terms) {
      if (term.table != table || term.segments->size() == 0) continue;
      readers.push_back(&term);
      lists.push_back(term.segments.get());
    }
    if (readers.empty()) continue;
    const Tensors means = segment_means(tables[table].handle, lists);
    for (size_t i = 0; i < readers.size(); ++i) {
      const int output = readers[i]->output;
      const at::Tensor product = multiply(means[i], readers[i]->weight, in_bfloat16);
      if (lists[i]->size() == output_rows[output]) {
        outputs[output] = outputs[output].add(product);
        continue;
      }
      products[output].push_back(product);
      dests[output].insert(dests[output].end(), lists[i]->rows.begin(), lists[i]->rows.end());
    }
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!products[i].empty()) outputs[i] = add_rows(outputs[i], dests[i], at::cat(products[i]));
    // An output that received no term is still a view of the bias. It is copied, because the caller
    // may change it in place.
    if (outputs[i].is_view()) outputs[i] = outputs[i].clone(at::MemoryFormat::Contiguous);
  }
  return outputs;
}

at::Tensor dropout_mask(c10::Device device, Key key, std::span<const OriginalId> nodes,
                        int64_t width, double rate) {
  const at::Tensor ids =
      send_to(device, std::span(reinterpret_cast<const int64_t*>(nodes.data()), nodes.size()));
  at::Tensor mask = new_matrix(device, std::ssize(nodes), width);
  backend::run(device.index(), elements::DropoutMask{mask.size(0), width, key, DropoutRule(rate),
                                                     address<int64_t>(ids), address<float>(mask)});
  return mask;
}

void adam_dense(const AdamTensors& state, const at::Tensor& gradient, AdamStep step,
                double weight_decay) {
  constexpr int64_t kWidth = 128;
  backend::run(gradient.get_device(),
               elements::AdamDense{divide_up(gradient.numel(), kWidth), kWidth, state_of(state),
                                   address<float>(gradient), gradient.numel(), step,
                                   static_cast<float>(weight_decay)});
}

at::Tensor adam_steps(c10::Device device, double rate) {
  Buffer<float> pairs;
  for (const AdamStep step : squall::adam_steps(rate))
    pairs.insert(pairs.end(), {step.size, step.second_scale});
  return send_to<float>(device, pairs).view({-1, 2});
}

void adam_rows(const AdamTensors& state, const at::Tensor& updates, std::span<const int32_t> rows,
               const at::Tensor& steps, const at::Tensor& gradients) {
  const c10::Device device = gradients.device();
  const at::Tensor whole = gradients.contiguous(), places = send_to(device, rows),
                   own_steps = new_matrix(device, std::ssize(rows), 2);
  backend::run(
      device.index(),
      elements::CountUpdates{std::ssize(rows), 1, address<int32_t>(places),
                             address<AdamStep, float>(steps), static_cast<int32_t>(steps.size(0)),
                             address<int32_t>(updates), address<AdamStep, float>(own_steps)});
  backend::run(device.index(),
               elements::AdamRows{std::ssize(rows), state.values.size(1), state_of(state),
                                  address<float>(whole), address<int32_t>(places),
                                  address<AdamStep, float>(own_steps)});
}

}  // namespace squall::device_ops

// A device that holds the edges draws each batch itself, in buffers that are sized for the worst
// case. Where that would not fit, as for whole neighbourhoods of hubs, the host draws instead.
#include "learn/infer/stages.h"

#include <ATen/ops/empty.h>

#include <cmath>

#include "base/log.h"
#include "base/text.h"
#include "engine/device/transfer.h"
#include "engine/kernels/simd.h"
#include "engine/sampling/item_order.h"
#include "engine/supply/device_data.h"
#include "learn/fused/embedding.h"
#include "learn/models/encoder.h"

namespace squall {
namespace {

void scale_to_unit_length(const Matrix& rows) {
  for (int64_t i = 0; i < rows.rows; ++i) {
    const float length = std::sqrt(simd::dot(rows.row(i), rows.row(i), rows.width));
    simd::scale(rows.row(i), 1 / std::max(length, 1e-12F), rows.width);
  }
}

[[noreturn]] void fail_at_node(const LoadedModel& model, int type, GlobalId node) {
  fail(
      "the model gives NaN or infinity for the {} node {}. Look for missing or huge feature values "
      "in and around it, or train with a lower lr.",
      quote(model.graph.schema().node_types[type].name),
      quote(model.graph.raw_ids(type, {&node, 1}).spell(0)));
}

std::optional<int64_t> first_not_finite(const Matrix& rows) {
  const std::span<float> values = rows.values();
  const auto bad = std::ranges::find_if(values, [](float x) { return !std::isfinite(x); });
  return bad == values.end() ? std::nullopt : std::optional((bad - values.begin()) / rows.width);
}

}  // namespace

StageStates::StageStates(const LoadedModel& model, const std::vector<int64_t>& widths, bool is_last)
    : host(model.graph, widths, model.config.scratch_folder()), device(widths.size()) {
  if (is_last || !model.fused) return;
  int64_t bytes = 0;
  for (int type = 0; type < std::ssize(widths); ++type)
    bytes += model.graph.owned_count(type) * widths[type] * int64_t{sizeof(float)};
  // Two stages are held at once, beside the program that leads from one to the other.
  if (model.group.any("room for states", bytes > model.fused->spare_bytes() / 3)) return;
  for (int type = 0; type < std::ssize(widths); ++type) {
    if (widths[type] == 0) continue;
    device[type] =
        at::empty({model.graph.owned_count(type), widths[type]}, torch_device(model.device.get()));
  }
}

bool StageStates::is_on_device() const { return std::ranges::any_of(device, &at::Tensor::defined); }

StageStates::~StageStates() = default;

Stages::Stages(LoadedModel& model, View view, int first, int end, const StageStates* previous)
    : model_(model),
      view_(std::move(view)),
      previous_(previous),
      recipe_{.fanouts = view_.fanouts,
              .first_stage = first,
              .end_stage = end,
              .key = evaluation_key(model.key),
              .partial_sums = end > first && model.sends_sums(first),
              .states = previous != nullptr ? &previous->host : nullptr} {
  if (model.fused && (previous == nullptr || previous->is_on_device()))
    drawer_ = model.fused->best_drawer();
}

Stages::~Stages() = default;

Batch Stages::aim(Targets targets) const {
  return model_.pipeline.aim(model_.group, recipe_, std::move(targets));
}

std::vector<RowView> Stages::embed(const NodeSet& nodes) {
  Batch batch = aim({nodes, Holder::kOwner});
  const std::vector<Matrix> states = compute(batch);
  return pull_asked(model_.group, batch.target_route, batch.seeds, states);
}

void Stages::fill(int type, int64_t first, int64_t end, const StageStates& output) {
  NodeSet chunk = model_.graph.no_nodes();
  for (int64_t i = first; i < end; ++i) chunk[type].push_back(model_.graph.owned_node(type, i));
  Batch batch = aim({std::move(chunk), Holder::kSelf});
  if (!output.is_on_device()) {
    std::ranges::copy(compute(batch)[type].values(), output.host.of(type).row(first));
    return;
  }
  const at::Tensor rows = compute_fused(batch)[type];
  if (rows.defined()) output.device[type].slice(0, first, end).copy_(rows, /*non_blocking=*/true);
}

void Stages::check(int type, const StageStates& output) const {
  if (!output.is_on_device()) return;
  if (program_) program_->finish();
  // A product with zero is zero for any finite number, and NaN for any other.
  const at::Tensor& rows = output.device[type];
  const Matrix marks = as_matrix(rows.mm(rows.new_zeros({rows.size(1), 1})));
  if (const auto row = first_not_finite(marks))
    fail_at_node(model_, type, model_.graph.owned_node(type, *row));
}

std::vector<Matrix> Stages::compute(Batch& batch) {
  std::vector<Matrix> states;
  if (model_.fused) {
    const int64_t width = model_.plan.model.width_after(recipe_.end_stage);
    const Tensors all = compute_fused(batch);
    program_->finish();
    for (const at::Tensor& rows : all)
      states.push_back(rows.defined() ? as_matrix(rows) : Matrix{.width = width});
  } else {
    states = compute_plainly(batch);
  }
  for (int type = 0; type < std::ssize(states); ++type) {
    if (const auto row = first_not_finite(states[type]); row && !allows_any_value_)
      fail_at_node(model_, type, batch.seeds.nodes[type][*row]);
    if (view_.unit_length && recipe_.end_stage == view_.stages())
      scale_to_unit_length(states[type]);
  }
  return states;
}

std::vector<Matrix> Stages::compute_plainly(Batch& batch) const {
  Group& group = model_.group;
  model_.pipeline.draw(group, recipe_, batch);
  model_.pipeline.fetch(group, recipe_, batch);
  EncoderInputs inputs{.features = std::move(batch.features),
                       .rows = previous_ == nullptr
                                   ? model_.pipeline.inputs().pull(group, batch.row_route)
                                   : as_rows(previous_->host.pull(group, batch.row_route)),
                       .skip_last_self = view_.skip_last_self};
  return encode(model_.dense, recipe_.first_stage, batch.sample.blocks, std::move(inputs));
}

void Stages::make_program(std::vector<bool> seed_types) {
  const Sources sources = model_.fused->sources(drawer_);
  program_ = nullptr;
  program_ = std::make_unique<fused::Embedding>(
      sources, model_.dense, model_.sample_form(recipe_, std::move(seed_types)),
      previous_ != nullptr ? RowTables{previous_->host, previous_->device}
                           : RowTables::of(sources.rows, sources.resident),
      view_.skip_last_self);
}

std::vector<at::Tensor> Stages::compute_fused(Batch& batch) {
  Group& group = model_.group;
  Pipeline::bound_all_ranks(group, batch);
  std::vector<bool> types =
      program_ ? program_->form().seed_types : std::vector<bool>(batch.all_ranks.size());
  for (size_t type = 0; type < types.size(); ++type)
    types[type] = types[type] || batch.all_ranks[type] > 0;
  if (!program_ || types != program_->form().seed_types) make_program(types);
  const int64_t room =
      model_.fused->spare_bytes() / (recipe_.end_stage - recipe_.first_stage > 1 ? 1 : 3);
  if (drawer_ == Drawer::kDevice && group.any("room to draw", program_->bytes(batch) > room)) {
    log_debug("The CPU draws these samples, since the GPU has no room for the largest possible");
    drawer_ = Drawer::kHost;
    make_program(types);
  }
  if (drawer_ == Drawer::kHost) {
    model_.pipeline.draw(group, recipe_, batch);
    model_.pipeline.fetch(group, recipe_, batch);
    if (model_.fused->has_shards()) Pipeline::bound_all_ranks(group, batch);
  }
  return program_->run(batch);
}

}  // namespace squall

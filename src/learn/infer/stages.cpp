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
#include "engine/sampling/slices.h"
#include "engine/supply/device_data.h"
#include "learn/fused/embedding.h"
#include "learn/memory/memory_report.h"
#include "learn/models/carry.h"
#include "learn/models/encoder.h"

namespace squall {
namespace {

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

void scale_to_unit_length(const Matrix& rows) {
  for (int64_t i = 0; i < rows.rows; ++i) {
    const float length = std::sqrt(simd::dot(rows.row(i), rows.row(i), rows.width));
    simd::scale(rows.row(i), 1 / std::max(length, 1e-12F), rows.width);
  }
}

StageStates::StageStates(const LoadedModel& model, const std::vector<int64_t>& widths, bool is_last)
    : host(model.graph, widths, model.home_of_layers()), device(widths.size()) {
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
  const MemoryPlan& memory = model.memory;
  if ((memory.reads_ahead || (previous != nullptr && memory.layers_on_disk)) &&
      drawer_ == Drawer::kHost)
    ahead_.emplace(model.pipeline, model.group, memory.budget(), recipe_.states);
}

Stages::~Stages() = default;

Batch Stages::aim(Targets targets) const {
  Batch batch = model_.pipeline.aim(model_.group, recipe_, std::move(targets));
  if (model_.fused) Pipeline::bound_all_ranks(model_.group, batch);
  return batch;
}

void Stages::for_batches(int64_t count, const std::function<NodeSet(int64_t)>& nodes_of,
                         const std::function<void(int64_t, Batch&)>& use) {
  const auto aim_at = [&](int64_t i) { return aim({nodes_of(i), Holder::kSelf}); };
  if (ahead_) {
    ahead_->start(0, count, [&](int64_t i) {
      ReadAhead::Step step;
      step.push_back({recipe_, aim_at(i)});
      return step;
    });
  }
  for (int64_t i = 0; i < count; ++i) {
    Batch batch = ahead_ ? std::move(ahead_->next().front().batch) : aim_at(i);
    use(i, batch);
  }
}

std::vector<std::vector<RowView>> Stages::embed(std::span<const NodeSet> batches,
                                                const std::function<void()>& before_piece) {
  std::vector<Batch> aimed;
  for (const NodeSet& nodes : batches) aimed.push_back(aim({nodes, Holder::kOwner}));
  const bool is_whole = !ahead_ && model_.memory.most_seeds == INT64_MAX;
  std::vector<std::vector<Matrix>> states;
  if (!is_whole) states = compute_in_pieces(aimed, before_piece);
  std::vector<std::vector<RowView>> all;
  for (Batch& batch : aimed) {
    if (is_whole) before_piece();
    all.push_back(pull_asked(model_.group, batch.target_route, batch.seeds,
                             is_whole ? compute(batch) : states[all.size()]));
  }
  return all;
}

std::vector<std::vector<Matrix>> Stages::compute_in_pieces(
    std::span<const Batch> batches, const std::function<void()>& before_piece) {
  std::vector<std::vector<Matrix>> states;
  int64_t most = 1;
  for (const Batch& batch : batches) {
    int64_t count = 0;
    for (auto& by_type = states.emplace_back(); const Buffer<GlobalId>& nodes : batch.seeds.nodes) {
      by_type.push_back(
          Matrix::allocate(std::ssize(nodes), model_.plan.model.width_after(recipe_.end_stage)));
      count += std::ssize(nodes);
    }
    most = std::max(most, count);
  }
  // Every batch has this many.
  const int64_t pieces = std::ranges::max(
      model_.group.gather("pieces", std::vector{1 + (most - 1) / model_.memory.most_seeds}));
  const auto start = [&](size_t type, int64_t index, int further = 0) {
    return states[index / pieces][type].rows * (index % pieces + further) / pieces;
  };
  const auto nodes_of = [&](int64_t index) {
    NodeSet nodes;
    for (const Buffer<GlobalId>& seeds : batches[index / pieces].seeds.nodes) {
      const size_t type = nodes.size();
      nodes.emplace_back(seeds.begin() + start(type, index), seeds.begin() + start(type, index, 1));
    }
    return nodes;
  };
  for_batches(std::ssize(batches) * pieces, nodes_of, [&](int64_t index, Batch& piece) {
    before_piece();
    const std::vector<Matrix> some = compute(piece);
    for (size_t type = 0; type < some.size(); ++type)
      std::ranges::copy(some[type].values(), states[index / pieces][type].row(start(type, index)));
  });
  return states;
}

void Stages::fill(int type, const StageStates& output, const std::function<void()>& before_chunk) {
  const Graph& graph = model_.graph;
  const std::vector<int64_t> fanouts =
      view_.fanouts.empty() ? std::vector<int64_t>() : view_.fanouts[recipe_.first_stage];
  // A device's kernels make nothing for each edge.
  auto [runs, hubs] =
      make_chunks(graph, fanouts, type,
                  {model_.memory.chunk_cost, model_.fused ? INT64_MAX : model_.memory.slice_edges});
  const auto most = [&](size_t count) {
    return std::ranges::max(model_.group.gather("chunks", std::vector{count}));
  };
  const auto nodes_of = [&](Chunks::Run run) {
    NodeSet nodes = graph.no_nodes();
    for (int64_t i = run.first; i < run.end; ++i) nodes[type].push_back(graph.owned_node(type, i));
    return nodes;
  };
  runs.resize(most(runs.size()));
  for_batches(
      std::ssize(runs), [&](int64_t chunk) { return nodes_of(runs[chunk]); },
      [&](int64_t chunk, Batch& batch) {
        before_chunk();
        const auto [first, end] = runs[chunk];
        if (!output.is_on_device()) return output.host.write(type, first, compute(batch)[type]);
        if (const at::Tensor rows = compute_fused(batch)[type]; rows.defined())
          output.device[type].slice(0, first, end).copy_(rows, /*non_blocking=*/true);
      });
  if (ahead_) ahead_->release();
  for (size_t i = 0, count = most(hubs.size()); i < count; ++i) {
    before_chunk();
    const Chunks::Run run = i < hubs.size() ? Chunks::Run{hubs[i], hubs[i] + 1} : Chunks::Run();
    output.host.write(type, run.first, compute_in_slices(nodes_of(run))[type]);
  }
}

std::vector<Matrix> Stages::compute_in_slices(const NodeSet& hub) const {
  Group& group = model_.group;
  const Pipeline& pipeline = model_.pipeline;
  Batch whole = aim({hub, Holder::kSelf});
  pipeline.draw(group, recipe_, whole);
  const Block& block = whole.sample.blocks.front();
  const int64_t count =
      std::max<int64_t>(1, divide_up(block.num_edges(), model_.memory.slice_edges));
  const int64_t rounds = std::ranges::max(group.gather("slices", std::vector{count}));
  Carry carry;
  std::vector<Matrix> states;
  for (int64_t index = 0; index < rounds; ++index) {
    // A rank that has finished still serves the others. Its slice is then empty, and unused.
    Batch slice{.sample =
                    index < count
                        ? slice_of(model_.graph.schema(), whole.sample, index, count)
                        : slice_of(model_.graph.schema(), whole.sample, 0, block.num_edges() + 2)};
    pipeline.fetch(group, recipe_, slice);
    take_degrees(block, slice.sample.blocks.front());
    carry.is_last = index + 1 == count;
    std::vector<Matrix> some = compute_plainly(slice, index < count ? &carry : nullptr);
    if (carry.is_last) states = std::move(some);
  }
  return finish(std::move(states), hub);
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
  return finish(std::move(states), batch.seeds.nodes);
}

std::vector<Matrix> Stages::finish(std::vector<Matrix> states, const NodeSet& seeds) const {
  watch_memory(model_.plan, model_.memory);
  for (int type = 0; type < std::ssize(states); ++type) {
    if (const auto row = first_not_finite(states[type]); row && !allows_any_value_)
      fail_at_node(model_, type, seeds[type][*row]);
    if (view_.unit_length && recipe_.end_stage == view_.stages())
      scale_to_unit_length(states[type]);
  }
  return states;
}

/// A batch that was read ahead is complete already.
void Stages::complete(Batch& batch) const {
  if (!batch.sample.inputs.empty()) return;
  model_.pipeline.draw(model_.group, recipe_, batch);
  model_.pipeline.fetch(model_.group, recipe_, batch);
}

std::vector<Matrix> Stages::compute_plainly(Batch& batch, Carry* carry) const {
  complete(batch);
  EncoderInputs inputs = model_.inputs_of(batch, recipe_.states);
  inputs.skip_last_self = view_.skip_last_self;
  return encode(model_.dense, recipe_.first_stage, batch.sample.blocks, std::move(inputs), carry);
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
    complete(batch);
    if (model_.fused->has_shards()) Pipeline::bound_all_ranks(group, batch);
  }
  return program_->run(batch);
}

}  // namespace squall

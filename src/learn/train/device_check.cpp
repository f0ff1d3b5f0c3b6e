#include "learn/train/device_check.h"

#include <cmath>

#include "base/log.h"
#include "engine/supply/device_data.h"
#include "learn/fused/update_check.h"
#include "learn/infer/stages.h"
#include "learn/train/fused_forms.h"

namespace squall {
namespace {

constexpr int64_t kItems = 48;

/// A language model has a check of its own, on a few texts.
class StandIns {
 public:
  explicit StandIns(InputEncoders& encoders) : encoders_(encoders) {
    encoders.uses_stand_ins = true;
  }
  StandIns(const StandIns&) = delete;
  StandIns& operator=(const StandIns&) = delete;
  ~StandIns() { encoders_.uses_stand_ins = false; }

 private:
  InputEncoders& encoders_;
};

/// Collective. The length of the difference, as a share of the expected length, over all ranks.
double relative_error(Group& group, std::span<const float> actual,
                      std::span<const float> expected) {
  std::vector<double> squares = {actual.size() == expected.size() ? 0 : INFINITY, 0};
  for (size_t i = 0; i < std::min(actual.size(), expected.size()); ++i) {
    squares[0] += std::pow(double{actual[i]} - expected[i], 2);
    squares[1] += std::pow(double{expected[i]}, 2);
  }
  squares = group.sum("device check", squares);
  // A model that already fits has next to no gradient, and that is all rounding.
  return std::sqrt(squares[0]) / (std::sqrt(squares[1]) + 1e-5);
}

bool is_rough(const JobConfig& config) {
  return config.feature_precision == Precision::kHalf ||
         config.compute_precision == Precision::kHalf;
}

/// Rounding can tip a ReLU or a maximum, which moves gradients more than values.
double bound_on_gradients(const JobConfig& config) { return is_rough(config) ? 0.3 : 0.02; }
double bound_on_values(const JobConfig& config) { return bound_on_gradients(config) / 10; }

[[noreturn]] void disagree(const JobConfig& config, std::string_view what,
                           std::string_view errors) {
  fail("the device's {} not agree with the CPU's reference: {}. Use {}.", what, errors,
       is_rough(config) ? "fp32 for feature_precision and compute_precision"
                        : "--kernels reference or --device cpu");
}

Buffer<float> joined(const auto& rows) {
  Buffer<float> all;
  for (const auto& [place, row] : rows) all.insert(all.end(), row.begin(), row.end());
  return all;
}

}  // namespace

void StepCheck::Outcome::add_row(int type, int64_t place, std::span<const float> gradient) {
  std::vector<float>& sum = rows[{type, place}];
  sum.resize(gradient.size());
  std::ranges::transform(sum, gradient, sum.begin(), std::plus());
}

void StepCheck::Outcome::add_rows(const Graph& graph, int type, GradientsOfRows part) {
  const RowView some = on_host(std::move(part.rows));
  for (size_t i = 0; const GlobalId node : part.nodes)
    add_row(type, graph.owned_index(type, node), {some.rows[i++], static_cast<size_t>(some.width)});
}

StepCheck::StepCheck(TrainingRun& run, const Tasks& tasks, const Schedule& schedule, int64_t index)
    : run_(run), tasks_(tasks), schedule_(schedule), index_(index) {
  run.model.dense.use_reference_kernels();
  expected_ = try_step(Drawer::kHost);
}

StepCheck::Outcome StepCheck::try_step(Drawer drawer) const {
  LoadedModel& model = run_.model;
  Outcome outcome;
  StepBatch batch = prepare_step(model.group, tasks_, schedule_, index_, {drawer, kItems});
  for (const TaskBatch& part : batch) outcome.tally += StepTally::of(part.size);
  model.fused ? try_fused(batch, drawer, outcome) : try_plainly(batch, outcome);
  outcome.tally = outcome.tally.summed(model.group);
  model.dense.download();
  outcome.dense = model.dense.gradients;
  std::ranges::fill(model.dense.gradients, 0.0F);
  model.dense.upload();
  return outcome;
}

void StepCheck::try_plainly(StepBatch& batch, Outcome& outcome) const {
  LoadedModel& model = run_.model;
  Laps laps(model.group, batch[0].breakdown);
  const StandIns stand_ins(model.encoders);
  std::vector<TaskGradients> gradients = compute_gradients(
      tasks_, batch, schedule_.phase(index_),
      [&](size_t t) { return model.key.with("check").with(t); }, laps);
  for (size_t t = 0; t < tasks_.size(); ++t) {
    auto& [loss, rows] = gradients[t];
    outcome.tally.loss += loss;
    for (int type = 0; type < std::ssize(rows); ++type)
      outcome.add_rows(model.graph, type,
                       {batch[t].updated_rows.nodes[type], std::move(rows[type])});
  }
  model.dense.sum_gradients(model.group);
}

void StepCheck::try_fused(const StepBatch& batch, Drawer drawer, Outcome& outcome) const {
  LoadedModel& model = run_.model;
  fused::Step step(model.fused->sources(drawer), model.dense, nullptr, {}, task_forms(tasks_));
  const fused::Figures own =
      step.run(step_input(batch, [&](size_t t) { return model.key.with("check").with(t); }))
          .finish()[model.group.rank()];
  outcome.tally +=
      {own.loss, own.first_layer_dests, own.edges, own.segments, own.inputs, own.learnable_inputs};
  for (int type = 0; type < model.graph.schema().num_node_types(); ++type) {
    const auto [places, gradients] = step.row_gradients(type);
    const size_t width = model.plan.model.row_widths[type];
    for (size_t i = 0; i < places.size(); ++i)
      outcome.add_row(type, places[i], std::span(gradients).subspan(i * width, width));
  }
  for (const int type : types_on_host(model)) {
    for (GradientsOfRows& part : host_gradients(step, batch, type))
      outcome.add_rows(model.graph, type, std::move(part));
  }
}

void StepCheck::compare(Drawer drawer) const {
  const JobConfig& config = run_.model.config;
  Group& group = run_.model.group;
  if (const double error = run_.model.fused ? fused::find_update_error(*run_.model.device) : 0;
      !(error < 1e-3))
    disagree(config, "optimiser does", fmt::format("its step differs by {:.0e}", error));
  const Outcome actual = try_step(drawer);
  const StepTally &ours = actual.tally, &theirs = expected_.tally;
  if (ours.edges != theirs.edges || ours.segments != theirs.segments ||
      ours.inputs != theirs.inputs) {
    disagree(config, "first step does",
             fmt::format("it sampled {} edges and {} inputs, for {} and {}", ours.edges,
                         ours.inputs, theirs.edges, theirs.inputs));
  }
  // The step itself will fail, and say why.
  if (!std::isfinite(theirs.loss)) return;
  const double loss = std::abs(ours.loss - theirs.loss) / (std::abs(theirs.loss) + 1e-3),
               dense = relative_error(group, actual.dense, expected_.dense),
               rows = relative_error(group, joined(actual.rows), joined(expected_.rows));
  const std::string errors = fmt::format("the loss differs by {:.0e}, the gradients by {:.0e}",
                                         loss, std::max(dense, rows));
  const double bound = bound_on_gradients(config);
  if (loss < bound_on_values(config) && dense < bound && rows < bound)
    return log_info("The device's first step agrees with the CPU's reference: {}", errors);
  disagree(config, "first step does", errors);
}

EmbeddingCheck::EmbeddingCheck(LoadedModel& model) : model_(model) {
  if (!model.device) return;
  model.dense.use_reference_kernels();
  expected_ = embed();
}

Buffer<float> EmbeddingCheck::embed() const {
  // A few hubs' whole neighbourhoods could be most of the graph.
  constexpr int64_t kFanout = 5;
  View view = model_.plan.view;
  for (std::vector<int64_t>& fanouts : view.fanouts) {
    for (int64_t& fanout : fanouts)
      fanout = fanout == kAllNeighbours ? kFanout : std::min(fanout, kFanout);
  }
  const Graph& graph = model_.graph;
  const ModelSpec& spec = model_.plan.model;
  NodeSet nodes = graph.no_nodes();
  for (int type = 0; type < std::ssize(nodes); ++type) {
    if (!spec.has_inputs(type) && spec.row_widths[type] == 0) continue;
    const int64_t owned = graph.owned_count(type),
                  count = std::min(owned, divide_up(kItems, std::ssize(nodes)));
    for (int64_t i = 0; i < count; ++i)
      nodes[type].push_back(graph.owned_node(type, owned / count * i));
  }
  Buffer<float> all;
  const StandIns stand_ins(model_.encoders);
  Stages stages(model_, view, 0, view.stages(), nullptr);
  stages.allow_any_value();
  for (const RowView& rows : stages.embed(nodes)) {
    for (const float* row : rows.rows) all.insert(all.end(), row, row + rows.width);
  }
  return all;
}

void EmbeddingCheck::compare() const {
  if (!model_.device) return;
  Buffer<float> actual = embed(), expected = expected_;
  // The job may never read a node whose values overflow. If it does, it will say so itself.
  const auto width = static_cast<size_t>(model_.plan.model.width_after(model_.plan.view.stages()));
  for (size_t first = 0; first + width <= std::min(actual.size(), expected.size());
       first += width) {
    const std::span row = std::span(expected).subspan(first, width);
    if (std::ranges::all_of(row, [](float x) { return std::abs(x) < 1e15F; })) continue;
    std::ranges::fill(row, 0.0F);
    std::fill_n(&actual[first], width, 0.0F);
  }
  const double error = relative_error(model_.group, actual, expected);
  const std::string errors = fmt::format("they differ by {:.0e}", error);
  if (error < bound_on_values(model_.config))
    return log_info("The device's first embeddings agree with the CPU's reference: {}", errors);
  disagree(model_.config, "first embeddings do", errors);
}

}  // namespace squall

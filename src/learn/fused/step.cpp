#include "learn/fused/step.h"

#include "engine/device/parameters.h"
#include "learn/fused/encoder.h"

namespace squall::fused {
namespace {

/// What one figure adds up: the values of a column or, if those have no data, their number.
using Addends = std::vector<Value>;

void add_total(Program& program, const Addends& addends, Region out) {
  program.add(1, [=](Access& access) {
    std::vector<simt::Addend> list;
    for (const Value& addend : addends)
      list.push_back({access.count(addend.rows), access.read<float>(addend.data)});
    return simt::Total{access.list(list), access.share<double>(out)};
  });
}

/// The five sizes of `Figures`, as `Pipeline::measure` takes them.
std::array<Addends, 5> sizes_of(std::span<const Supplied> batches) {
  std::array<Addends, 5> sizes;
  auto& [first_dests, edges, segments, inputs, learnable] = sizes;
  for (const Supplied& batch : batches) {
    for (const WiredBlock& block : batch.sample.blocks) {
      for (const WiredNodes& dests : block.dests) {
        segments.push_back({.rows = dests.count});
        if (&block == batch.sample.blocks.data()) first_dests.push_back({.rows = dests.count});
      }
      for (const std::optional<WiredEdges>& some : block.relations) {
        if (!some) continue;
        edges.push_back({.rows = some->runs.edges()});
        segments.push_back({.rows = some->runs.runs()});
      }
    }
    for (size_t type = 0; type < batch.rows.size(); ++type) {
      inputs.push_back({.rows = batch.sample.inputs[type].count});
      if (batch.rows[type]) learnable.push_back(inputs.back());
    }
  }
  return sizes;
}

UsedRows keep(Tape& tape, const UsedRows& used) {
  if (!used.gradients) return {};
  Program& program = tape.program;
  const Extent count = used.places.count;
  const UsedRows kept{{program.keep(count.bound), {count.bound, program.keep(1)}},
                      taped::keep(tape, used.gradients)};
  copy_region(program, count.stored, kept.places.count.stored);
  program.add(blocks_for_threads(count.bound), [=](Access& access) {
    return simt::LookUp<int32_t>{
        access.read(used.places.items), {}, access.count(count), access.write(kept.places.items)};
  });
  return kept;
}

}  // namespace

QueuedStep::QueuedStep(const Peers& peers, const Device& device, const at::Tensor& there)
    : peers_(&peers),
      here_(pinned_tensor(there.sizes(), at::kByte).copy_(there, /*non_blocking=*/true)),
      arrival_(backend::mark(device.facts.index)) {}

std::vector<Figures> QueuedStep::finish() const {
  peers_->wait(*arrival_);
  const auto* first = static_cast<const Figures*>(here_.data_ptr());
  return {first, first + peers_->size()};
}

Step::Step(const Sources& sources, const Model& model, const DenseOptimiser* optimiser,
           UpdateRule rule, std::vector<TaskForm> tasks)
    : sources_(sources),
      model_(model),
      optimiser_(optimiser),
      rule_(rule),
      tasks_(std::move(tasks)),
      routine_(*model.device(), /*learns=*/true, std::bind_front(&Step::build, this)) {
  for (size_t t = 0; t < tasks_.size(); ++t) {
    tasks_[t].sample.batch = [this, t]() -> const Batch& { return *input_->batches[t]; };
    tasks_[t].targets.targets = [this, t]() -> const Targets& {
      return input_->batches[t]->targets;
    };
  }
}

int64_t Step::bytes(const StepInput& input) {
  input_ = &input;
  return routine_.bytes();
}

QueuedStep Step::run(const StepInput& input) {
  input_ = &input;
  routine_.run();
  return {sources_.peers, *model_.device(), routine_.bytes_of(figures_)};
}

void Step::build(Tape& tape, Feeds& feeds) {
  Program& program = tape.program;
  std::vector<SampleForm> forms;
  for (const TaskForm& task : tasks_) forms.push_back(task.sample);
  const RowTables tables = RowTables::of(sources_.rows, sources_.resident);
  const Supply supply(tape, feeds, sources_, forms, feature_widths(model_), tables);
  Parameters parameters(tape, model_);
  std::vector<Value> losses;
  for (size_t task = 0; task < tasks_.size(); ++task)
    std::ranges::copy(add_losses(parameters, feeds, supply, task), std::back_inserter(losses));
  tape.differentiate();
  sources_.peers.add_summing(program, parameters.gradients);
  Region penalty;
  kept_rows_.clear();
  host_gradients_.clear();
  for (const Supplied& batch : supply.batches) {
    host_gradients_.emplace_back();
    for (const Value& gradients : batch.host_gradients)
      host_gradients_.back().push_back(taped::keep(tape, gradients));
  }
  if (optimiser_ == nullptr) {
    for (const UsedRows& used : supply.used) kept_rows_.push_back(keep(tape, used));
  } else {
    penalty = update_dense(
        program,
        {parameters.values, parameters.gradients, program.outside(optimiser_->on_device()->both()),
         model_.on_device()->trained_size()},
        rule_, feeds.value([this] { return input_->adam; }), sources_.peers.size());
    for (size_t type = 0; type < supply.used.size(); ++type) {
      if (supply.used[type].gradients)
        update_rows(program, sources_.resident.rows[type], supply.used[type], rule_.row_rate);
    }
  }
  add_figures(program, feeds, supply, losses, penalty);
}

std::vector<Value> Step::add_losses(Parameters& parameters, Feeds& feeds, const Supply& supply,
                                    size_t task) {
  const TaskForm& form = tasks_[task];
  const Pass root{parameters, feeds, [this, task] { return input_->dropout[task]; }};
  std::vector<Value> embeddings = encode(root, 0, supply.batches[task], form.skip_last_self);
  for (int type = 0; type < std::ssize(embeddings); ++type) {
    if (form.sample.seed_types[type])
      embeddings[type] = supply.to_targets(form.sample, type, embeddings[type]);
  }
  const Pass decoder = root.with("decoder").in(form.targets.decoder.scope());
  if (form.targets.sides.empty()) return {label_losses(decoder, form.targets, embeddings)};
  return link_losses(decoder, form.targets, embeddings);
}

void Step::add_figures(Program& program, Feeds& feeds, const Supply& supply,
                       const std::vector<Value>& losses, Region penalty) {
  Peers& peers = sources_.peers;
  figures_ = program.keep<Figures>(peers.size());
  const Region own = peers.size() == 1 ? figures_ : program.allocate<Figures>(1);
  int64_t next = 0;
  add_total(program, losses, own.part<double>(next++, 1));
  add_total(program, {{penalty, {penalty ? 1 : 0}}}, own.part<double>(next++, 1));
  for (const Addends& size :
       sizes_of(std::span(supply.batches).first(sources_.edges ? tasks_.size() : 0)))
    add_total(program, size, own.part<double>(next++, 1));
  copy_region(program, feeds.value([this] { return input_->given; }),
              own.from_byte(offsetof(Figures, given)));
  if (peers.size() > 1) peers.add_gathering(program, own, figures_, 0, peers.size());
}

Matrix Step::host_gradients(size_t task, int type, int64_t count) const {
  const Value& gradients = host_gradients_[task][type];
  return count == 0 ? Matrix() : as_matrix(routine_.rows_of(gradients, count));
}

Step::RowGradients Step::row_gradients(int type) const {
  const auto& [places, gradients] = kept_rows_[type];
  if (!gradients) return {};
  const int32_t count = routine_.read<int32_t>(places.count.stored, 1)[0];
  return {routine_.read<int32_t>(places.items, count),
          routine_.read<float>(gradients.data, int64_t{count} * gradients.width)};
}

}  // namespace squall::fused

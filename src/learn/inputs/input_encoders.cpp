#include "learn/inputs/input_encoders.h"

#include <ATen/core/Tensor.h>

#include <numeric>

#include "base/hash.h"
#include "base/log.h"
#include "engine/fetch/id_index.h"
#include "engine/kernels/simd.h"
#include "engine/transformer/vector_journal.h"
#include "learn/inputs/category_vectors.h"
#include "learn/inputs/stored_lists.h"

namespace squall {
namespace {

/// All that decides a text's vector, apart from its tokens.
std::string recipe_of(Model& model, const LanguageModelSpec& spec) {
  const Architecture& shape = spec.architecture;
  const std::string settings = fmt::format(
      "{} {} {} {} {} {} {}", int(shape.family), shape.heads, shape.padding_token, shape.epsilon,
      int(spec.readout.pooling), spec.readout.unit_length, model.spec().in_bfloat16);
  uint64_t hash = hash_bytes(std::as_bytes(std::span(settings)));
  for (const WeightSpec& weight : list_weights(shape))
    hash = hash_bytes(std::as_bytes(model.slice(model.values, spec.scope() + weight.name)), hash);
  return fmt::format("{:016x}", hash);
}

Buffer<GlobalId> nodes_at(std::span<const GlobalId> nodes, std::span<const LocalId> places) {
  Buffer<GlobalId> some;
  for (const LocalId place : places) some.push_back(nodes[place]);
  return some;
}

}  // namespace

InputEncoders::InputEncoders(const Graph& graph, Model& model, const RowHome& home)
    : graph_(graph), model_(model), fused_(model.spec().fused) {
  for (const int type : model.spec().encoded_types()) {
    for (const EncodedInput& input : model.spec().encoded[type]) {
      if (input.language_model)
        tables_.try_emplace({type, input.column}, graph, model.spec(), type, input, home);
    }
  }
}

Transformer InputEncoders::transformer(int language_model) const {
  const LanguageModelSpec& spec = model_.spec().language_models[language_model];
  return {spec.architecture, spec.readout,
          [&model = model_, scope = spec.scope()](const std::string& name) {
            return model.tensor(scope + name);
          },
          fused_, model_.spec().in_bfloat16 ? Precision::kHalf : Precision::kFull};
}

std::vector<Rows> InputEncoders::pull(Group& group, const Route& route) {
  return EncodedStep(*this, group, {&route}, std::nullopt).pull(0);
}

void InputEncoders::forget_tuned() {
  const ModelSpec& spec = model_.spec();
  for (const int type : spec.encoded_types()) {
    for (const EncodedInput& input : spec.encoded[type]) {
      if (input.language_model && spec.language_models[*input.language_model].is_tuned)
        table(type, input).forget();
    }
  }
}

void InputEncoders::fill_from_cache(const std::filesystem::path& folder, bool with_tuned) {
  constexpr double kMostSecondsForOthers = 3600;
  const ModelSpec& spec = model_.spec();
  const Layout& layout = graph_.layout();
  for (int index = 0; const LanguageModelSpec& model : spec.language_models) {
    if (const int own = index++; with_tuned || !model.is_tuned) {
      const std::string recipe = recipe_of(model_, model);
      VectorJournal journal(folder / fmt::format("{}-{}-{}-of-{}.vectors", graph_.manifest().name,
                                                 recipe, layout.rank, layout.world_size()),
                            kMostSecondsForOthers);
      for (const int type : spec.encoded_types()) {
        for (const EncodedInput& input : spec.encoded[type]) {
          if (input.language_model == own)
            table(type, input).fill(transformer(own), journal, recipe);
        }
      }
      log_info("The vectors of {} {} in {}", model.label,
               journal.found() > 0 ? "were found" : "are kept", folder.string());
    }
  }
}

EncodedStep::EncodedStep(InputEncoders& encoders, Group& group, std::vector<const Route*> routes,
                         std::optional<Tuning> tuning)
    : encoders_(encoders), group_(group), routes_(std::move(routes)) {
  std::vector<NodeIndex> indices(encoders.graph_.schema().num_node_types());
  for (const Route* route : routes_) {
    const NodeSet& nodes = asked_.emplace_back(merge_asked(*route)).nodes;
    auto& places = places_.emplace_back();
    for (size_t type = 0; type < nodes.size(); ++type)
      places.push_back(indices[type].add(nodes[type]));
  }
  for (int type = 0; type < std::ssize(indices); ++type) encode(type, indices[type].ids(), tuning);
  wants_gradients_ = !pending_.empty();
  for (size_t type = 0; wants_gradients_ && type < vectors_.size(); ++type)
    gradients_.push_back(Matrix::zeros(vectors_[type].rows, vectors_[type].width));
}

/// The nodes with the least draws, so that the choice does not depend on who owns them.
std::vector<bool> EncodedStep::choose_tuned(int type, std::span<const GlobalId> nodes,
                                            const Tuning& tuning) const {
  std::vector<bool> chosen(nodes.size(), true);
  if (tuning.nodes < 0) return chosen;
  std::vector<uint64_t> draws;
  for (const OriginalId id : encoders_.graph_.original_ids(type, nodes))
    draws.push_back(tuning.key.with("tuned").with(type).bits(value(id)));
  const auto least = [&](std::vector<uint64_t> some) {
    std::ranges::sort(some);
    some.resize(std::min(std::ssize(some), tuning.nodes));
    return some;
  };
  const std::vector<uint64_t> winners = least(group_.gather("tuned nodes", least(draws)));
  for (size_t i = 0; i < draws.size(); ++i) chosen[i] = draws[i] <= winners.back();
  return chosen;
}

RowView EncodedStep::stand_ins(int type, const EncodedInput& input,
                               std::span<const GlobalId> nodes) const {
  const Matrix rows = Matrix::allocate(std::ssize(nodes), input.width);
  for (int64_t i = 0; i < rows.rows; ++i) {
    const Key key(value(encoders_.graph_.original_id(type, nodes[i])));
    for (int64_t j = 0; j < rows.width; ++j)
      rows.row(i)[j] = static_cast<float>(key.uniform(j) - 0.5);
  }
  return RowView::of(rows);
}

void EncodedStep::encode(int type, std::span<const GlobalId> nodes, std::optional<Tuning>& tuning) {
  const Graph& graph = encoders_.graph_;
  const ModelSpec& spec = encoders_.model_.spec();
  const Matrix vectors =
      vectors_.emplace_back(Matrix::allocate(std::ssize(nodes), spec.encoded_width(type)));
  Buffer<LocalId> all(nodes.size());
  std::iota(all.begin(), all.end(), 0);
  for (int64_t end = 0; const EncodedInput& input : spec.encoded[type]) {
    const int64_t column = std::exchange(end, end + input.width);
    const auto put = [&](const Buffer<LocalId>& places, const RowView& rows) {
      for (size_t i = 0; i < places.size(); ++i)
        std::copy_n(rows.rows[i], input.width, vectors.row(places[i]) + column);
    };
    const auto put_for_training = [&](const Buffer<LocalId>& places, TextVectors made) {
      put(places, RowView::of(made.vectors));
      if (tuning) pending_.push_back({type, column, input.width, places, std::move(made.backward)});
    };
    const auto lists = [&](const Buffer<LocalId>& places) {
      return read_lists(graph, spec, type, input, nodes_at(nodes, places));
    };
    if (!input.language_model) {
      put_for_training(all, category_vectors(encoders_.model_,
                                             category_table(graph.schema().node_types[type], input),
                                             lists(all)));
      continue;
    }
    if (encoders_.uses_stand_ins) {
      put(all, stand_ins(type, input, nodes));
      continue;
    }
    const LanguageModelSpec& model = spec.language_models[*input.language_model];
    const Transformer transformer = encoders_.transformer(*input.language_model);
    Buffer<LocalId> tuned, others = all;
    if (tuning && tuning->nodes != 0 && model.is_tuned) {
      const std::vector<bool> chosen = choose_tuned(type, nodes, *tuning);
      others.clear();
      for (const LocalId place : all) (chosen[place] ? tuned : others).push_back(place);
      int64_t no_room = 0;
      put_for_training(tuned, transformer.encode_for_training(
                                  lists(tuned), tuning->key.with(type).with(input.name),
                                  model.recomputes ? no_room : tuning->room_bytes));
    }
    put(others, encoders_.table(type, input).read(transformer, nodes_at(nodes, others)));
  }
}

std::vector<Rows> EncodedStep::pull(size_t route) const {
  return as_rows(
      pull_rows(group_, *routes_[route], [&](int rank, int type, size_t first, size_t count) {
        const Matrix& vectors = vectors_[type];
        RowView view{{}, vectors.width, vectors.owner};
        for (const LocalId slot : std::span(asked_[route].slots[rank][type]).subspan(first, count))
          view.rows.push_back(vectors.row(places_[route][type][slot]));
        return view;
      }));
}

void EncodedStep::push(size_t route, std::vector<Rows> gradients) {
  const std::vector<RowView> sums =
      push_rows(group_, *routes_[route], asked_[route], on_host(std::move(gradients)));
  for (size_t type = 0; type < sums.size(); ++type) {
    for (size_t i = 0; const LocalId place : places_[route][type])
      simd::add_scaled(gradients_[type].row(place), sums[type].rows[i++], 1,
                       gradients_[type].width);
  }
}

void EncodedStep::backward() {
  for (const Pending& pending : std::exchange(pending_, {})) {
    RowView view{{}, pending.width};
    for (const LocalId place : pending.places)
      view.rows.push_back(gradients_[pending.type].row(place) + pending.column);
    pending.backward(view);
  }
}

}  // namespace squall

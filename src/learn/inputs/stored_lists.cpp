#include "learn/inputs/stored_lists.h"

#include "base/text.h"
#include "engine/fetch/features.h"

namespace squall {
namespace {

std::vector<float> read_row(const ItemPart& part, int column, int64_t row) {
  std::vector<float> values(part.columns[column].width);
  read_floats(part, {column}, row, values.data());
  return values;
}

/// GraphStorm's tokens, without their padding. A number that is no id gives -1.
std::vector<int32_t> unpadded(const ItemPart& part, const EncodedInput& input, int mask_column,
                              int64_t row) {
  const std::vector<float> ids = read_row(part, input.column, row),
                           mask = read_row(part, mask_column, row);
  std::vector<int32_t> tokens;
  for (size_t i = 0; i < ids.size(); ++i) {
    if (mask.size() == 1 ? float(i) >= mask[0] : mask[i] == 0) continue;
    tokens.push_back(ids[i] >= 0 && ids[i] < 0x1p24F ? static_cast<int32_t>(ids[i]) : -1);
  }
  return tokens;
}

/// Says what keeps the language model from taking them, if anything.
std::string check_tokens(std::span<const int32_t> tokens, const LanguageModelSpec& model) {
  const Architecture& architecture = model.architecture;
  if (std::ssize(tokens) > architecture.most_tokens()) {
    return fmt::format("it has {} tokens, and {} takes at most {}", tokens.size(),
                       quote(model.name.name), architecture.most_tokens());
  }
  const auto is_known = [&](int32_t id) { return id >= 0 && id < architecture.vocabulary; };
  if (!tokens.empty() && std::array{tokens.front(), tokens.back()} == model.ends &&
      std::ranges::all_of(tokens, is_known))
    return {};
  return fmt::format(
      "its tokens do not come from the tokenizer of {}. Name the model that made them in "
      "node_lm_models",
      quote(model.name.name));
}

}  // namespace

TokenLists read_lists(const Graph& graph, const ModelSpec& spec, int type,
                      const EncodedInput& input, std::span<const GlobalId> nodes) {
  const NodeType& info = graph.schema().node_types[type];
  const auto is_category = [&](int32_t id) {
    return id >= 0 && id < info.columns[input.column].lists.bound;
  };
  TokenLists lists;
  Buffer<std::byte> spare;
  std::vector<int32_t> copy;
  for (const GlobalId node : nodes) {
    const auto [partition, row] = graph.locate(type, node);
    const ItemPart& part = graph.partitions()[partition].nodes[type];
    const std::span<const int32_t> list = input.mask
                                              ? copy = unpadded(part, input, *input.mask, row)
                                              : part.list(input.column, row, spare);
    std::string problem;
    if (input.language_model) {
      problem = check_tokens(list, spec.language_models[*input.language_model]);
    } else if (!std::ranges::all_of(list, is_category)) {
      problem = "the graph is damaged";
    }
    if (input.token_types &&
        std::ranges::any_of(read_row(part, *input.token_types, row), std::identity()))
      problem = "its token_type_ids mark a pair of texts, and Squall takes single ones";
    if (!problem.empty()) {
      reject("cannot use {} of the {} node {}: {}.", quote(input.name), quote(info.name),
             quote(graph.raw_ids(type, {&node, 1}).spell(0)), problem);
    }
    lists.push_back(list, OriginalId{part.original[row]});
  }
  return lists;
}

}  // namespace squall

#include "learn/inputs/text_table.h"

#include "base/progress.h"
#include "base/signals.h"
#include "base/text.h"
#include "engine/transformer/vector_journal.h"
#include "learn/inputs/stored_lists.h"

namespace squall {
namespace {

constexpr int64_t kNodesAtOnce = 2048;

std::vector<int64_t> widths_for(const Graph& graph, int type, int64_t width) {
  std::vector<int64_t> widths(graph.schema().num_node_types());
  widths[type] = width;
  return widths;
}

}  // namespace

TextTable::TextTable(const Graph& graph, const ModelSpec& spec, int type, const EncodedInput& input,
                     const RowHome& home)
    : graph_(graph),
      spec_(spec),
      type_(type),
      input_(input),
      rows_(graph, widths_for(graph, type, input.width), home),
      versions_(graph.owned_count(type), 0) {}

void TextTable::make(std::span<const GlobalId> nodes,
                     const std::function<Matrix(const TokenLists&, const Advance&)>& encode) {
  const int64_t total = std::ssize(nodes);
  Progress progress("Encoding " + quote(input_.name), 0, total, /*on_terminal=*/false);
  for (int64_t first = 0; first < total; first += kNodesAtOnce) {
    const auto some = nodes.subspan(first, std::min(kNodesAtOnce, total - first));
    const TokenLists texts = read_lists(graph_, spec_, type_, input_, some);
    int64_t done = 0;
    const Matrix vectors = encode(texts, [&](int64_t tokens) {
      const int64_t count = first + (done += tokens) * texts.size() / std::ssize(texts.tokens);
      progress.update(count, fmt::format("{}/{} texts", count, total));
    });
    const Buffer<int64_t> places = rows_.places_of(type_, some);
    rows_.write(type_, places, RowView::of(vectors));
    for (const int64_t place : places) versions_[place] = version_;
  }
}

RowView TextTable::read(const Transformer& transformer, std::span<const GlobalId> nodes) {
  Buffer<GlobalId> missing;
  std::ranges::copy_if(nodes, std::back_inserter(missing), [&](GlobalId node) {
    return versions_[graph_.owned_index(type_, node)] != version_;
  });
  if (!missing.empty()) make(missing, std::bind_front(&Transformer::encode, &transformer));
  return rows_.read(type_, nodes);
}

void TextTable::fill(const Transformer& transformer, VectorJournal& journal,
                     const std::string& recipe) {
  Buffer<GlobalId> nodes;
  for (int64_t i = 0; i < std::ssize(versions_); ++i) nodes.push_back(graph_.owned_node(type_, i));
  make(nodes, [&](const TokenLists& texts, const Advance& advance) {
    stop_if_signalled();
    return journal.encode(transformer, recipe, texts, advance);
  });
}

}  // namespace squall

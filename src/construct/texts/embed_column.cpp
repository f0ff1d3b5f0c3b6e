#include "construct/texts/embed_column.h"

#include <cmath>

#include "base/log.h"
#include "base/text.h"

namespace squall {
namespace {

/// An interruption loses at most this much work.
constexpr int64_t kTokensInBlock = 1 << 15;

/// Some of a column's texts in their order, with each different one listed once.
struct Block {
  TokenLists distinct;
  std::vector<int64_t> places;
  int64_t tokens = 0;

  Block(ListReader& reader, int64_t most_texts) {
    std::map<std::vector<int32_t>, int64_t> known;
    while (tokens < kTokensInBlock && std::ssize(places) < most_texts) {
      const std::span<const int32_t> text = reader.next();
      const auto [entry, is_new] = known.try_emplace({text.begin(), text.end()}, distinct.size());
      if (is_new) distinct.push_back(text);
      places.push_back(entry->second);
      tokens += std::ssize(text);
    }
  }
};

}  // namespace

void embed_column(Workspace& workspace, const Transformer& transformer, const std::string& recipe,
                  VectorJournal& journal, DType dtype, ColumnData& column) {
  ColumnInfo& info = column.info;
  const int64_t width = transformer.model.width, texts = column.rows() * info.width;
  require_free_space(journal.path().parent_path(),
                     texts * width * int64_t{sizeof(float)} - journal.size_bytes(),
                     "the texts' vectors", "choose another --output-dir");
  workspace.begin_step(fmt::format("Embedding {}", quote(info.name)), double(info.lists.items));
  ListReader reader(column);
  SpoolWriter rows(workspace);
  Buffer<std::byte> stored(width * size_of(dtype));
  int64_t found = 0;
  for (int64_t done = 0; done < texts;) {
    const Block block(reader, texts - done);
    const int64_t found_before = journal.found();
    const double weight = double(block.tokens) / double(block.distinct.tokens.size());
    const Matrix vectors = journal.encode(transformer, recipe, block.distinct, [&](int64_t tokens) {
      workspace.advance(weight * double(tokens));
    });
    if (journal.found() > found_before) found += std::ssize(block.places);
    const float most = dtype == DType::kFloat16 ? 65504 : std::numeric_limits<float>::max();
    if (!std::ranges::all_of(vectors.values(), [&](float x) { return std::abs(x) <= most; }))
      reject("the model gives numbers for {} that {} cannot hold", quote(info.name),
             name_of(dtype));
    for (const int64_t place : block.places) {
      from_doubles(std::vector<double>(vectors.row(place), vectors.row(place + 1)), dtype,
                   stored.data());
      rows.append(stored);
    }
    done += std::ssize(block.places);
  }
  workspace.end_step();
  if (found > 0) log_info("{} of the {} texts had been embedded before", found, texts);
  column.bytes = rows.finish();
  column.list_items = nullptr;
  info.role = ColumnRole::kFeature;
  info.dtype = dtype;
  info.width *= width;
  info.lists = {};
}

}  // namespace squall

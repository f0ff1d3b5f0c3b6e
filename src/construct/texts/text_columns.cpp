#include "construct/texts/text_columns.h"

#include "base/log.h"
#include "base/parallel.h"
#include "base/signals.h"
#include "base/text.h"
#include "construct/columns/missing_values.h"
#include "formats/files/encoding.h"
#include "text/tokens/word_hashing.h"

namespace squall {
namespace {

/// Takes the texts of a batch row by row, and within a row column by column.
class TextColumn : public ColumnBuilder {
 public:
  explicit TextColumn(const FeatureSpec& spec) : spec_(spec), missing_(spec.missing_values) {}

  std::vector<std::string> columns() const override { return spec_.columns; }
  bool needs_survey() const override { return false; }
  void survey(std::span<const Cells> /*cells*/) override {}
  void end_survey() override {}

 protected:
  const FeatureSpec& spec() const { return spec_; }

  /// Calls `convert(text)` on all threads, and then `take(result)` in order.
  void for_texts(std::span<const Cells> cells, int64_t at_once, const auto& convert,
                 const auto& take) const {
    std::vector<Texts> columns;
    for (const Cells& column : cells) columns.push_back(column.texts());
    const int64_t width = std::ssize(cells), count = cells.front().size() * width;
    for (int64_t first = 0; first < count; first += at_once) {
      stop_if_signalled();
      std::vector<std::string_view> texts;
      for (int64_t i = first; i < std::min(count, first + at_once); ++i) {
        const std::string_view text = columns[i % width][i / width];
        if (!is_utf8(text)) cells[i % width].reject_row(i / width, "the text is not in UTF-8");
        texts.push_back(missing_.declares(text) ? "" : text);
      }
      std::vector<decltype(convert(texts.front()))> results(texts.size());
      parallel_for(std::ssize(texts), 16, [&](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i) results[i] = convert(texts[i]);
      });
      std::ranges::for_each(results, take);
    }
  }

 private:
  const FeatureSpec& spec_;
  MissingValues missing_;
};

class HashedColumn final : public TextColumn {
 public:
  HashedColumn(Workspace& workspace, const FeatureSpec& spec)
      : TextColumn(spec), rows_(workspace) {}

  void add(std::span<const Cells> cells) override {
    const auto convert = [&](std::string_view text) {
      std::vector<double> vector(spec().dim);
      hash_words(text, vector);
      std::vector<std::byte> stored(vector.size() * size_of(spec().dtype));
      from_doubles(vector, spec().dtype, stored.data());
      return stored;
    };
    for_texts(cells, divide_up(1 << 20, spec().dim), convert,
              [&](const auto& stored) { rows_.append(stored); });
  }

  ColumnData finish() override {
    const nlohmann::json fitted = {{"name", name_of(spec().transform)}, {"dim", spec().dim}};
    return {{.name = spec().name,
             .dtype = spec().dtype,
             .width = spec().dim * std::ssize(spec().columns),
             .transform = fitted.dump()},
            rows_.finish()};
  }

 private:
  SpoolWriter rows_;
};

class TokenColumn final : public TextColumn {
 public:
  TokenColumn(Workspace& workspace, const FeatureSpec& spec, const Tokenizer& tokenizer,
              int64_t most_tokens, std::string transform)
      : TextColumn(spec),
        tokenizer_(tokenizer),
        most_(most_tokens),
        transform_(std::move(transform)),
        lists_(workspace) {}

  void add(std::span<const Cells> cells) override {
    if (spec().text.tokenized) return add_given(cells.front());
    for_texts(
        cells, 1 << 12, [&](std::string_view text) { return tokenizer_.encode(text, most_); },
        [&](const std::vector<TokenId>& tokens) {
          lists_.append(tokens);
          full_ += int{std::ssize(tokens) == most_};
        });
  }

  ColumnData finish() override {
    if (full_ > 0) {
      log_info("note: max_seq_length cuts {} at {} tokens. Texts that reach it: {}",
               quote(spec().name), most_, full_);
    }
    return lists_.finish({.name = spec().name,
                          .role = ColumnRole::kTokens,
                          .width = std::ssize(spec().columns),
                          .transform = transform_,
                          .lists = {.bound = tokenizer_.size()}});
  }

 private:
  void add_given(const Cells& cells) {
    const auto [offsets, ids] = cells.id_lists(spec().separator);
    for (int64_t row = 0; row < cells.size(); ++row) {
      std::vector<TokenId> tokens;
      for (int64_t i = offsets[row]; i < offsets[row + 1]; ++i) {
        const int64_t id = parse_integer(ids.texts[i]).value_or(-1);
        if (id < 0 || id >= tokenizer_.size())
          cells.reject_row(row,
                           quote(ids.texts[i]) + " is not the id of one of the model's tokens");
        tokens.push_back(static_cast<TokenId>(id));
      }
      if (tokens.size() < 2 || std::ssize(tokens) > most_ ||
          tokens.front() != tokenizer_.first_token() || tokens.back() != tokenizer_.last_token()) {
        cells.reject_row(row,
                         fmt::format("the model takes up to {} tokens without padding, of which "
                                     "the first is {} and the last {}",
                                     most_, tokenizer_.first_token(), tokenizer_.last_token()));
      }
      lists_.append(tokens);
    }
  }

  const Tokenizer& tokenizer_;
  int64_t most_, full_ = 0;
  std::string transform_;
  ListWriter lists_;
};

}  // namespace

std::unique_ptr<ColumnBuilder> hashed_column(Workspace& workspace, const FeatureSpec& spec) {
  return std::make_unique<HashedColumn>(workspace, spec);
}

std::unique_ptr<ColumnBuilder> token_column(Workspace& workspace, const FeatureSpec& spec,
                                            const Tokenizer& tokenizer, int64_t most_tokens,
                                            std::string transform) {
  return std::make_unique<TokenColumn>(workspace, spec, tokenizer, most_tokens,
                                       std::move(transform));
}

}  // namespace squall

#include "serve/answers/fitted_feature.h"

#include <numeric>

#include "base/log.h"
#include "base/text.h"
#include "construct/texts/text_columns.h"
#include "engine/transformer/load_transformer.h"
#include "formats/tables/reader.h"
#include "serve/protocol/refusal.h"

namespace squall {
namespace {

/// The graph's own record of the transform has the last word.
FeatureSpec fitted_spec(const ColumnInfo& column, Json entry) {
  if (entry.is_null()) {
    entry = {{"feature_name", column.name},
             {"feature_col", column.joins.empty() ? Json(column.name) : Json(column.joins)}};
  }
  if (column.role == ColumnRole::kFeature) entry["feature_dim"] = Json::array({column.width});
  if (!column.transform.empty()) {
    entry["transform"].update(parse_json(column.transform, column.name));
    entry.erase("impute");
  }
  FeatureSpec spec = read_feature_spec(JsonFields(entry, "its description"), /*on_edges=*/false);
  // Requests carry text, even if the tables held tokens.
  spec.text.tokenized = false;
  // These are rounded to floats afterwards, which skips a check that only suits a whole table.
  const bool is_narrow = column.dtype == DType::kFloat16 || column.dtype == DType::kInt8;
  spec.dtype = is_narrow ? column.dtype : DType::kFloat64;
  return spec;
}

/// A bound on how many numbers a cell gives. Text may spell a list.
int64_t most_numbers(const Json& cell) {
  if (cell.is_string()) return 1 + std::ssize(cell.get_ref<const std::string&>()) / 2;
  if (!cell.is_array()) return 1;
  return std::transform_reduce(cell.begin(), cell.end(), int64_t{0}, std::plus(), most_numbers);
}

TokenLists lists_of(const ColumnData& column) {
  TokenLists lists;
  ListReader reader(column);
  for (int64_t left = column.rows() * column.info.width; left > 0; --left)
    lists.push_back(reader.next());
  return lists;
}

}  // namespace

struct FittedFeature::LanguageModel {
  Tokenizer tokenizer;
  /// Only `bert_hf` has one here.
  std::optional<Transformer> transformer;
};

FittedFeature::FittedFeature(const ColumnInfo& column, Json entry, const ModelFiles* files)
    : spec_{column.name, {column.name}}, width_(column.width), dtype_(column.dtype) {
  try {
    spec_ = fitted_spec(column, std::move(entry));
    if (files != nullptr) language_model_ = std::make_unique<LanguageModel>(files->tokenizer());
    if (spec_.transform == Transform::kTextVectors) open_pretrained();
  } catch (const InputError& error) {
    problem_ = error.what();
    log_warning("requests cannot bring the feature {}: {}", quote(column.name), problem_);
  }
}

FittedFeature::FittedFeature(FittedFeature&&) noexcept = default;
FittedFeature::~FittedFeature() = default;

void FittedFeature::open_pretrained() {
  const TextSpec& text = spec_.text;
  const ModelFolder folder(text.model);
  const ModelFiles files = ModelFiles::read(folder);
  const WeightFiles weights(folder, files.architecture());
  language_model_ = std::make_unique<LanguageModel>(files.tokenizer());
  if (text.tokenizer != language_model_->tokenizer.fingerprint() ||
      text.weights != weights.fingerprint())
    reject("{} is not known to be the model that made the stored vectors", quote(text.model.name));
  const Readout readout =
      files.choose_readout(text.pooling, text.normalize, weights.architecture().has_pooler);
  language_model_->transformer = load_transformer(weights, readout, nullptr);
}

std::vector<Cells> FittedFeature::cells_of(const RawRows& raw) const {
  std::vector<Cells> cells;
  for (const std::string& column : spec_.columns) {
    std::vector<const Json*> values;
    for (const Json* row : raw.rows) {
      auto found = row->find(column);
      if (found == row->end() && spec_.columns.size() == 1) found = row->find(spec_.name);
      if (found == row->end() && spec_.impute == Impute::kNothing) {
        refuse(Fault::kMissingFeature, "{}, row {}: its features lack {}, which the model reads",
               raw.source, values.size() + 1, quote(column));
      }
      values.push_back(found == row->end() ? nullptr : &*found);
      // Short lists are padded to the longest before any is looked at.
      if (found != row->end() && spec_.transform <= Transform::kBucket)
        limit_numbers(most_numbers(*found) * std::ssize(raw.rows), raw.source);
    }
    cells.push_back(json_cells(values, raw.source, column));
  }
  return cells;
}

ColumnData FittedFeature::build(Workspace& workspace, const RawRows& raw) const {
  const auto refuse_for = [&](std::string_view reason) {
    reject("{} cannot be given the feature {}: {}", raw.source, quote(spec_.name), reason);
  };
  if (!problem_.empty()) refuse_for(problem_);
  const std::vector<Cells> cells = cells_of(raw);
  std::unique_ptr<ColumnBuilder> builder;
  if (spec_.has_categories()) {
    builder = category_column(workspace, spec_);
  } else if (spec_.needs_language_model()) {
    if (!language_model_ || !spec_.text.max_seq_length) refuse_for("its tokenizer is not known");
    builder = token_column(workspace, spec_, language_model_->tokenizer,
                           spec_.text.max_seq_length.value_or(0), "");
  } else if (spec_.transform == Transform::kTextHash) {
    builder = hashed_column(workspace, spec_);
  } else {
    builder = number_column(workspace, spec_, NotFinite::kRejected);
    // This first survey only measures the rows.
    if (spec_.impute == Impute::kGiven) {
      builder->survey(cells);
      builder->end_survey();
    }
  }
  if (builder->needs_survey())
    refuse_for(
        "the graph does not record how its transform was fitted. Build it with squall construct.");
  builder->add(cells);
  return builder->finish();
}

TokenLists FittedFeature::lists(Workspace& workspace, const RawRows& raw) const {
  return lists_of(build(workspace, raw));
}

Matrix FittedFeature::numbers(Workspace& workspace, const RawRows& raw) const {
  const ColumnData column = build(workspace, raw);
  const Matrix numbers = Matrix::allocate(std::ssize(raw.rows), width_);
  const int64_t count = numbers.rows * numbers.width;
  Buffer<std::byte> stored(count * size_of(spec_.dtype));
  if (language_model_ && language_model_->transformer) {
    const Matrix vectors = language_model_->transformer->encode(lists_of(column));
    ensure(vectors.rows * vectors.width == count, "a text's vector has the stored width");
    from_doubles(std::vector<double>(vectors.data, vectors.data + count), spec_.dtype,
                 stored.data());
  } else {
    ensure(column.bytes.size_bytes() == std::ssize(stored), "a feature has the stored width");
    column.bytes.read_at(0, stored);
  }
  to_floats(spec_.dtype, stored.data(), count, numbers.data);
  const auto bad =
      std::ranges::find_if(numbers.values(), [](float x) { return !std::isfinite(x); });
  if (bad != numbers.values().end()) {
    reject("{}, row {}: the feature {} gets a value that does not fit in {}", raw.source,
           (bad - numbers.values().begin()) / width_ + 1, quote(spec_.name), name_of(dtype_));
  }
  return numbers;
}

}  // namespace squall

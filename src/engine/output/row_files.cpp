#include "engine/output/row_files.h"

#include <bit>
#include <cmath>
#include <unordered_map>

#include "base/text.h"
#include "engine/fetch/id_index.h"
#include "engine/fetch/own_ids.h"
#include "formats/arrays/array_file.h"

namespace squall {
namespace {

constexpr LocalId kNotHere = -1;

Array checked(const ArrayFile& file, const std::string& name, DType dtype, int64_t rows = -1,
              int64_t width = 1) {
  const Array array = file.get(name, dtype, rows, width);
  file.verify(name);
  return array;
}

/// A file is mapped, so its pages are let go after each run of this many rows.
int64_t rows_in_run(int64_t width) { return 1 + (1 << 22) / (width + 8); }

std::vector<const OwnedRows*> tables_of(const TypeRows& rows) {
  if (rows.optimiser == nullptr) return {&rows.values};
  return {&rows.values, &rows.optimiser->first, &rows.optimiser->second};
}

Buffer<int64_t> owned_originals(const TypeRows& rows) {
  Buffer<int64_t> originals(rows.graph.owned_count(rows.type));
  for (int64_t i = 0; i < std::ssize(originals); ++i)
    originals[i] = value(rows.graph.original_id(rows.type, rows.graph.owned_node(rows.type, i)));
  return originals;
}

/// Finds this rank's nodes by one kind of id. An integer and its decimal text are the same raw id.
class OwnNodes {
 public:
  OwnNodes(const TypeRows& rows, RowKey key)
      : key_(key),
        ids_(key == RowKey::kRawId ? owned_raw_ids(rows.graph, rows.type)
                                   : RawIds{false, owned_originals(rows)}) {
    by_number_.add(ids_.integers);
    for (LocalId i = 0; i < ids_.texts.size(); ++i) by_text_.emplace(ids_.texts[i], i);
  }

  /// For each of the file's rows, its node's place among this rank's nodes, or kNotHere.
  Buffer<LocalId> find(const ArrayFile& file, const std::string& name) const {
    const auto numbers =
        checked(file, (key_ == RowKey::kRawId ? "raw/" : "original/") + name, DType::kInt64)
            .as<int64_t>();
    Buffer<LocalId> places;
    if (key_ == RowKey::kOriginalId || !file.contains("raw_text/" + name)) {
      for (const int64_t id : numbers) places.push_back(find_integer(id));
      return places;
    }
    const auto letters = checked(file, "raw_text/" + name, DType::kInt8).as<char>();
    if (numbers.empty() || numbers.front() != 0 || numbers.back() != std::ssize(letters) ||
        !std::ranges::is_sorted(numbers)) {
      file.reject_as_damaged("its raw ids do not fit their text");
    }
    for (size_t i = 0; i + 1 < numbers.size(); ++i)
      places.push_back(find_text({letters.data() + numbers[i], letters.data() + numbers[i + 1]}));
    return places;
  }

 private:
  LocalId find_integer(int64_t id) const {
    return ids_.is_text ? among_texts(std::to_string(id)) : by_number_.find(id).value_or(kNotHere);
  }

  LocalId find_text(std::string_view id) const {
    if (ids_.is_text) return among_texts(id);
    const std::optional<int64_t> number = plain_integer(id);
    return number ? find_integer(*number) : kNotHere;
  }

  LocalId among_texts(std::string_view id) const {
    const auto found = by_text_.find(id);
    return found == by_text_.end() ? kNotHere : found->second;
  }

  RowKey key_;
  RawIds ids_;
  IdIndex<int64_t> by_number_;
  std::unordered_map<std::string_view, LocalId> by_text_;
};

/// Adds up each column of some rows without rounding, by keeping a whole number for each exponent.
/// So the order of the rows does not matter. It has room for 2^39 of them.
class ExactSums {
 public:
  explicit ExactSums(int64_t width) : width_(width), sums_(kExponents * width) {}

  void add(const float* row) {
    for (int64_t j = 0; j < width_; ++j) {
      const auto bits = std::bit_cast<uint32_t>(row[j]);
      const int64_t exponent = (bits >> kFractionBits) % kExponents;
      const int64_t size = bits % kLeadingOne + (exponent > 0 ? kLeadingOne : 0);
      sums_[std::max<int64_t>(exponent, 1) * width_ + j] += std::signbit(row[j]) ? -size : size;
    }
  }

  double total(int64_t column) const {
    double sum = 0;
    for (int exponent = 1; exponent < kExponents; ++exponent) {
      sum += std::ldexp(static_cast<double>(sums_[exponent * width_ + column]),
                        exponent - kBias - kFractionBits);
    }
    return sum;
  }

 private:
  static constexpr int kExponents = 256, kBias = 127, kFractionBits = 23;
  static constexpr int64_t kLeadingOne = 1 << kFractionBits;

  int64_t width_;
  std::vector<int64_t> sums_;
};

/// Copies those of the file's rows that have a place here.
void copy_rows(const ArrayFile& file, const std::string& name, std::span<const LocalId> places,
               const TypeRows& rows) {
  const int64_t count = std::ssize(places);
  if (std::ranges::count(places, kNotHere) == count) return;
  const int64_t width = rows.values.widths()[rows.type], run_rows = rows_in_run(width);
  for (size_t kind = 0; const OwnedRows* table : tables_of(rows)) {
    const auto stored =
        checked(file, kKinds.at(kind++) + name, DType::kFloat32, count, width).as<float>();
    for (int64_t first = 0; first < count; first += run_rows) {
      Buffer<int64_t> own_places;
      RowView own_rows{{}, width};
      for (int64_t i = first; i < std::min(count, first + run_rows); ++i) {
        if (places[i] == kNotHere) continue;
        own_places.push_back(places[i]);
        own_rows.rows.push_back(&stored[i * width]);
      }
      table->write(rows.type, own_places, own_rows);
      file.release_pages();
    }
  }
  const auto steps = checked(file, "steps/" + name, DType::kInt32, count).as<int32_t>();
  for (int64_t i = 0; rows.optimiser != nullptr && i < count; ++i) {
    if (places[i] != kNotHere) rows.optimiser->steps[rows.type][places[i]] = steps[i];
  }
}

/// Gives this `row` to each node that has none yet.
void fill_rest(const std::vector<bool>& has_row, std::span<const float> row, const TypeRows& rows) {
  const int64_t count = std::ssize(has_row), run_rows = rows_in_run(std::ssize(row));
  for (int64_t first = 0; first < count; first += run_rows) {
    Buffer<int64_t> places;
    for (int64_t i = first; i < std::min(count, first + run_rows); ++i) {
      if (!has_row[i]) places.push_back(i);
    }
    rows.values.write(rows.type, places,
                      {Buffer<const float*>(places.size(), row.data()), std::ssize(row)});
  }
}

}  // namespace

std::filesystem::path rows_file(const std::filesystem::path& folder, int index) {
  return folder / fmt::format("rows-{:05}.squall", index);
}

void save_rows(ArrayWriter& file, const std::string& name, const TypeRows& rows) {
  file.add("original/" + name, DType::kInt64, 1, owned_originals(rows));
  file.add("steps/" + name, DType::kInt32, 1, rows.optimiser->steps[rows.type]);
  for (size_t kind = 0; const OwnedRows* table : tables_of(rows)) {
    ArraySink& sink = file.begin(kKinds.at(kind++) + name, DType::kFloat32, table->count(rows.type),
                                 table->widths()[rows.type]);
    table->read_runs(rows.type, [&](int64_t /*first*/, const Matrix& run) {
      if (run.rows > 0) sink.append(std::as_bytes(run.values()));
    });
  }
}

void save_raw_ids(ArrayWriter& file, const std::string& name, const TypeRows& rows) {
  const RawIds ids = owned_raw_ids(rows.graph, rows.type);
  if (!ids.is_text) return file.add("raw/" + name, DType::kInt64, 1, ids.integers);
  Buffer<int64_t> starts = {0};
  for (int64_t i = 0; i < ids.size(); ++i)
    starts.push_back(starts.back() + std::ssize(ids.texts[i]));
  file.add("raw/" + name, DType::kInt64, 1, starts);
  ArraySink& text = file.begin("raw_text/" + name, DType::kInt8, starts.back());
  for (int64_t i = 0; i < ids.size(); ++i) {
    if (!ids.texts[i].empty()) text.append(std::as_bytes(std::span(ids.texts[i])));
  }
}

std::vector<float> mean_row(const StoredRows& stored, int64_t width) {
  ExactSums sums(width);
  int64_t count = 0;
  for (int i = 0; i < stored.files; ++i) {
    const ArrayFile file(rows_file(stored.folder, i));
    const auto values =
        checked(file, kKinds.front() + stored.name, DType::kFloat32, -1, width).as<float>();
    for (int64_t at = 0; at < std::ssize(values); at += width) {
      sums.add(&values[at]);
      if (++count % rows_in_run(width) == 0) file.release_pages();
    }
    file.require_unchanged();
  }
  if (count == 0) {
    reject(
        "the checkpoint {} was trained without any {} node, so it has no row to give a new one. "
        "Train on this graph, with sparse_embed left out of restore_model_layers.",
        stored.folder.string(), quote(stored.name));
  }
  std::vector<float> mean(width);
  for (int64_t j = 0; j < width; ++j)
    mean[j] = static_cast<float>(sums.total(j) / static_cast<double>(count));
  return mean;
}

int64_t load_rows(const StoredRows& stored, const TypeRows& rows) {
  const OwnNodes own(rows, stored.key);
  std::vector<bool> has_row(rows.graph.owned_count(rows.type));
  bool has_repeat = false;
  for (int i = 0; i < stored.files; ++i) {
    const ArrayFile file(rows_file(stored.folder, i));
    const Buffer<LocalId> places = own.find(file, stored.name);
    for (const LocalId place : places) {
      if (place == kNotHere) continue;
      has_repeat = has_repeat || has_row[place];
      has_row[place] = true;
    }
    if (has_repeat) break;
    copy_rows(file, stored.name, places, rows);
    file.require_unchanged();
  }
  const int64_t missing = std::count(has_row.begin(), has_row.end(), false);
  if (has_repeat || (missing > 0 && stored.key == RowKey::kOriginalId)) {
    reject("the checkpoint {} is damaged: it does not hold one row for each '{}' node",
           stored.folder.string(), rows.graph.schema().node_types[rows.type].name);
  }
  if (missing > 0) fill_rest(has_row, mean_row(stored, rows.values.widths()[rows.type]), rows);
  return missing;
}

}  // namespace squall

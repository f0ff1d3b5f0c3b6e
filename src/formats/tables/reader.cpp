#include "formats/tables/reader.h"

#include <arrow/array.h>
#include <arrow/scalar.h>
#include <arrow/util/uri.h>

#include <set>

#include "base/prefetcher.h"
#include "base/text.h"
#include "formats/tables/arrow_status.h"
#include "formats/tables/source.h"

namespace squall {
namespace {

using Visit = std::function<void(TableBatch)>;

/// Unwinds a source whose batches are no longer wanted.
struct Enough : std::exception {};

/// Whatever a library throws over a file is that file's fault.
void blaming(const TableFile& file, const std::function<void()>& read) {
  try {
    read();
  } catch (const InputError&) {
    throw;
  } catch (const Enough&) {
    throw;
  } catch (const std::exception& error) {
    reject("cannot read {}: {}", file.path.string(), error.what());
  }
}

TableSource open_source(const TableFile& file, std::span<const std::string> wanted) {
  switch (file.format) {
    case TableFormat::kParquet:
      return open_parquet(file, wanted);
    case TableFormat::kCsv:
      return open_csv(file, wanted);
    case TableFormat::kJson:
      return open_json(file, wanted);
    case TableFormat::kHdf5:
      return open_hdf5(file, wanted);
    case TableFormat::kLines:
      break;
  }
  return open_lines(file);
}

/// The columns that a file gets from folders named KEY=VALUE, as Hive, Spark and pandas write them.
class FolderColumns {
 public:
  explicit FolderColumns(const TableFile& file) {
    for (const std::string folder : file.table_folders) {
      const size_t sign = folder.find('=');
      if (sign == 0 || sign == std::string::npos) continue;
      const std::string value = arrow::util::UriUnescape(folder.substr(sign + 1));
      values_[loose_name(arrow::util::UriUnescape(folder.substr(0, sign)))] =
          value == "__HIVE_DEFAULT_PARTITION__" ? "" : value;
    }
  }

  std::optional<std::string> value(const std::string& column) const {
    const auto found = values_.empty() ? values_.end() : values_.find(loose_name(column));
    return found == values_.end() ? std::nullopt : std::optional(found->second);
  }

  /// Those of the columns that only the file itself can give.
  std::vector<std::string> others(std::span<const std::string> columns) const {
    std::vector<std::string> rest;
    for (const std::string& column : columns) {
      if (!value(column)) rest.push_back(column);
    }
    return rest;
  }

 private:
  std::unordered_map<std::string, std::string> values_;
};

/// A file that has been opened for some columns.
class OpenTable {
 public:
  OpenTable(const TableFile& file, std::span<const std::string> columns)
      : file_(file), columns_(columns), folders_(file) {
    // JSON has no header, so a key that is not looked for may be overlooked.
    source_ = file.format == TableFormat::kJson ? open_source(file, columns)
                                                : open_source(file, folders_.others(columns));
    if (source_.has_no_rows) return;
    const ColumnIndex index(source_.header);
    std::unordered_map<int, int> slot_of_place;
    for (const std::string& name : columns) {
      const std::span<const int> found = index.find(name);
      if (found.size() > 1) {
        reject("{} has {} columns named {}; rename all but one", file.path.string(), found.size(),
               quote(name));
      }
      if (found.empty()) {
        slots_.push_back(kNotStored);
        if (folders_.value(name)) continue;
        if (!may_lack(name)) reject_missing(name);
        absent_.push_back(name);
        continue;
      }
      const auto [slot, is_new] =
          slot_of_place.emplace(found.front(), static_cast<int>(places_.size()));
      if (is_new) places_.push_back(found.front());
      slots_.push_back(slot->second);
    }
    if (source_.header.empty()) reject("{} has no columns", file.path.string());
    // Some column has to be read, to count the rows.
    if (places_.empty()) places_ = {0};
  }

  bool has_rows() const { return !source_.has_no_rows; }

  /// The columns that are read as empty, which is right only if another file of the table has them.
  const std::vector<std::string>& absent() const { return absent_; }

  [[noreturn]] void reject_missing(const std::string& name) const {
    reject("{} has no column {}. {}", file_.path.string(), quote(name),
           offer_names(name, source_.header));
  }

  void read(const Visit& visit) const {
    if (!has_rows()) return;
    const auto size = static_cast<double>(std::filesystem::file_size(file_.path));
    double done = 0;
    int64_t first_row = 0;
    source_.read(places_, [&](const arrow::ArrayVector& arrays, double share) {
      if (arrays.front()->length() == 0) return;
      TableBatch batch{{}, (share - done) * size};
      done = share;
      batch.cells.reserve(columns_.size());
      for (size_t i = 0; i < columns_.size(); ++i)
        batch.cells.push_back(cells(arrays, i, first_row));
      first_row += arrays.front()->length();
      visit(std::move(batch));
    });
  }

 private:
  static constexpr int kNotStored = -1;

  bool may_lack(const std::string& column) const {
    // A header of CSV is found by its columns.
    if (file_.format == TableFormat::kCsv) return false;
    return (file_.format == TableFormat::kJson && is_spark_part(file_)) ||
           std::ranges::count(file_.optional_columns, column) > 0;
  }

  Cells cells(const arrow::ArrayVector& arrays, size_t column, int64_t first_row) const {
    CellOrigin origin{
        .file = file_.path.string(), .column = columns_[column], .first_row = first_row};
    origin.pads_lists = file_.format == TableFormat::kJson;
    const int slot = slots_[column];
    if (slot == kNotStored) {
      const int64_t rows = arrays.front()->length();
      const std::optional<std::string> value = folders_.value(origin.column);
      if (!value)
        return {check_read(arrow::MakeArrayOfNull(arrow::int64(), rows), origin.file), origin};
      origin.untyped = true;
      return {
          check_read(arrow::MakeArrayFromScalar(arrow::StringScalar(*value), rows), origin.file),
          origin};
    }
    origin.untyped = (file_.format == TableFormat::kCsv || file_.format == TableFormat::kLines) &&
                     std::ranges::count(file_.text_columns, origin.column) == 0;
    origin.decimal_comma = source_.decimal_comma;
    origin.decimal = file_.decimal;
    if (source_.find_decimal)
      origin.find_decimal = std::bind_front(source_.find_decimal, places_[slot]);
    return {arrays[slot], std::move(origin)};
  }

  const TableFile& file_;
  std::span<const std::string> columns_;
  FolderColumns folders_;
  TableSource source_;
  /// The places in the header that are read and, for each column, its index among those.
  std::vector<int> places_, slots_;
  std::vector<std::string> absent_;
};

bool any_file_has(std::span<const TableFile> files, const std::string& column) {
  return std::ranges::any_of(files, [&](const TableFile& file) {
    const OpenTable table(file, {&column, 1});
    return table.has_rows() && table.absent().empty();
  });
}

void read_files(std::span<const TableFile> files, std::span<const std::string> columns,
                const Visit& visit) {
  std::set<std::string> found_elsewhere;
  for (const TableFile& file : files) {
    blaming(file, [&] {
      const OpenTable table(file, columns);
      for (const std::string& column : table.absent()) {
        if (found_elsewhere.insert(column).second && !any_file_has(files, column)) {
          table.reject_missing(column);
        }
      }
      table.read(visit);
    });
  }
}

}  // namespace

void check_table(const TableFile& file, std::span<const std::string> columns) {
  blaming(file, [&] { const OpenTable table(file, columns); });
}

std::vector<std::string> table_header(const TableFile& file) {
  std::vector<std::string> header;
  blaming(file, [&] { header = open_source(file, {}).header; });
  return header;
}

std::vector<TableFile> lined_up(std::span<const TableFile> files,
                                std::span<const std::string> columns, int64_t rows) {
  std::vector<TableFile> same(files.begin(), files.end()), kept = same;
  if (files.empty() || files.front().format != TableFormat::kCsv || columns.empty()) return same;
  std::vector<CsvRowCounts> counts;
  int64_t lacking = rows, inner = 0, last = 0;
  for (const TableFile& file : files) {
    blaming(file,
            [&] { counts.push_back(count_csv_rows(file, FolderColumns(file).others(columns))); });
    lacking -= counts.back().filled;
    inner += counts.back().inner_blank;
    last += counts.back().last_blank;
  }
  // If only some of the blank rows at the ends of files count, they must all be in one file.
  const int64_t of_last = lacking - inner;
  const bool in_one_file =
      std::ranges::any_of(counts, [&](const auto& count) { return count.last_blank == last; });
  if (lacking <= 0 || of_last < 0 || of_last > last ||
      (of_last > 0 && of_last < last && !in_one_file)) {
    return same;
  }
  for (size_t i = 0; i < files.size(); ++i) {
    kept[i].blank_rows = counts[i].inner_blank + std::min(of_last, counts[i].last_blank);
  }
  return kept;
}

TableBatch first_batch(std::span<const TableFile> files, std::span<const std::string> columns) {
  TableBatch first;
  try {
    read_files(files, columns, [&](TableBatch batch) {
      first = std::move(batch);
      throw Enough();
    });
  } catch (const Enough&) {
    return first;
  }
  return {};
}

void read_table(std::span<const TableFile> files, std::span<const std::string> columns,
                const std::function<void(const TableBatch&)>& visit) {
  Prefetcher<TableBatch> batches(1, [&](const auto& outlet) {
    read_files(files, columns, [&](TableBatch batch) {
      if (!outlet.offer(std::move(batch))) throw Enough();
    });
  });
  while (const std::optional<TableBatch> batch = batches.next()) visit(*batch);
}

}  // namespace squall

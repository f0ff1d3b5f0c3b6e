#include <arrow/array.h>
#include <arrow/array/concatenate.h>
#include <arrow/buffer.h>
#include <arrow/csv/reader.h>
#include <arrow/io/compressed.h>
#include <arrow/io/file.h>
#include <arrow/io/transform.h>
#include <arrow/record_batch.h>
#include <arrow/util/compression.h>

#include <algorithm>

#include "base/encoding.h"
#include "base/text.h"
#include "tables/arrow_status.h"
#include "tables/csv_header.h"
#include "tables/source.h"

namespace squall {
namespace {

constexpr int32_t kHeaderBytes = 1 << 20;
// No row may be longer than this.
constexpr int32_t kBlockBytes = 4 << 20;

/// The file as UTF-8, unpacked if it is gzipped.
std::shared_ptr<arrow::io::InputStream> open_text(const std::string& path) {
  const auto file = check_read(arrow::io::ReadableFile::Open(path), path);
  const bool gzipped = check_read(file->Read(2), path)->ToString() == "\x1f\x8b";
  check_read(file->Seek(0), path);
  std::shared_ptr<arrow::io::InputStream> bytes = file;
  std::shared_ptr<arrow::util::Codec> codec;
  if (gzipped) {
    codec = check_read(arrow::util::Codec::Create(arrow::Compression::GZIP), path);
    bytes = check_read(arrow::io::CompressedInputStream::Make(codec.get(), file), path);
  }
  // Arrow reads on a thread of its own, which no exception may leave.
  const auto decode = [codec, decoder = std::make_shared<TextDecoder>(path)](
                          const auto& piece) -> arrow::Result<std::shared_ptr<arrow::Buffer>> {
    try {
      return arrow::Buffer::FromString(decoder->decode(std::string_view(*piece)));
    } catch (const std::exception& error) {
      return arrow::Status::Invalid(error.what());
    }
  };
  return std::make_shared<arrow::io::TransformInputStream>(bytes, decode);
}

std::shared_ptr<arrow::csv::StreamingReader> open_rows(const std::string& path,
                                                       const CsvHeader& header) {
  auto read = arrow::csv::ReadOptions::Defaults();
  read.use_threads = false;
  read.block_size = kBlockBytes;
  auto convert = arrow::csv::ConvertOptions::Defaults();
  for (size_t i = 0; i < header.names.size(); ++i) {
    read.column_names.push_back(std::to_string(i));
    convert.column_types[read.column_names.back()] = arrow::utf8();
  }
  auto parse = arrow::csv::ParseOptions::Defaults();
  parse.delimiter = header.separator;
  parse.newlines_in_values = true;
  parse.invalid_row_handler = [blanks =
                                   std::string(" \t\x1a") + header.separator](const auto& row) {
    const bool blank = row.text.find_first_not_of(blanks) == std::string_view::npos;
    return blank ? arrow::csv::InvalidRowResult::Skip : arrow::csv::InvalidRowResult::Error;
  };
  const auto text = open_text(path);
  check_read(text->Advance(static_cast<int64_t>(header.end)), path);
  return check_read(arrow::csv::StreamingReader::Make({}, text, read, parse, convert), path);
}

bool is_blank(const arrow::ArrayVector& columns, int64_t row) {
  return std::ranges::all_of(columns, [&](const auto& column) {
    return trim(static_cast<const arrow::StringArray&>(*column).GetView(row)).empty();
  });
}

/// Spreadsheets save an empty row as separators alone.
arrow::ArrayVector without_blank_rows(const arrow::RecordBatch& batch, std::span<const int> places,
                                      const std::string& path) {
  const arrow::ArrayVector& columns = batch.columns();
  std::vector<arrow::ArrayVector> runs(places.size());
  for (int64_t row = 0, start = 0; row <= batch.num_rows(); ++row) {
    if (row < batch.num_rows() && !is_blank(columns, row)) continue;
    for (size_t i = 0; i < places.size(); ++i) {
      runs[i].push_back(columns[places[i]]->Slice(start, row - start));
    }
    start = row + 1;
  }
  arrow::ArrayVector kept;
  for (const auto& run : runs) kept.push_back(check_read(arrow::Concatenate(run), path));
  return kept;
}

}  // namespace

TableSource open_csv(const TableFile& file, std::span<const std::string> columns) {
  const std::string path = file.path.string();
  const std::string start = check_read(open_text(path)->Read(kHeaderBytes), path)->ToString();
  const CsvHeader header = find_csv_header(start, file, columns);
  const std::vector<int> places = require_columns(file, header.names, columns);
  if (start.size() < kHeaderBytes && trim(start.substr(header.end)).empty()) {
    return {[] { return arrow::ArrayVector(); }};
  }
  auto next = [path, header, places,
               rows = std::shared_ptr<arrow::csv::StreamingReader>()]() mutable {
    if (!rows) rows = open_rows(path, header);
    const auto batch = check_read(rows->Next(), path);
    return batch ? without_blank_rows(*batch, places, path) : arrow::ArrayVector();
  };
  return {next, header.separator == ';'};
}

}  // namespace squall

// Reads JSON Lines, and also two forms that people mistake for it: records that span several lines,
// and one list of records. The parser's events go straight into the wanted columns and no document
// is built, so the file is never in memory as a whole. A key that a record lacks gives an empty
// cell.
#include <arrow/array.h>
#include <arrow/array/builder_binary.h>
#include <arrow/buffer.h>
#include <arrow/compute/cast.h>

#include <istream>
#include <map>
#include <unordered_set>

#include "base/text.h"
#include "formats/files/json.h"
#include "formats/tables/arrow_status.h"
#include "formats/tables/reader.h"
#include "formats/tables/source.h"
#include "formats/tables/text_input.h"

namespace squall {
namespace {

constexpr int kDeepestNesting = 64;

/// Feeds the parser, with null for the bare NaN that Python writes, and with its Infinity as text.
class JsonText final : public std::streambuf {
 public:
  explicit JsonText(const TableFile& file) : path_(file.path.string()), input_(file) {}

  double share() const { return input_.share(); }
  void end_record() { record_bytes_ = 0; }

  /// Skips to the next value, if there is one.
  bool has_more() {
    while (sgetc() != traits_type::eof() && std::isspace(sgetc()) != 0) sbumpc();
    return sgetc() != traits_type::eof();
  }

 private:
  int_type underflow() override {
    if (record_bytes_ > kLongestRowBytes) {
      reject("{} has a record longer than {}", path_, format_bytes(kLongestRowBytes));
    }
    std::string piece;
    while (piece.empty() && input_.read_into(piece)) {
    }
    record_bytes_ += std::ssize(piece);
    text_.clear();
    for (const char c : piece) add(c);
    setg(text_.data(), text_.data(), text_.data() + text_.size());
    return text_.empty() ? traits_type::eof() : traits_type::to_int_type(text_[0]);
  }

  void add(char c) {
    if (!quoted_) return add_unquoted(c);
    quoted_ = c != '"' || escaped_;
    escaped_ = c == '\\' && !escaped_;
    text_ += c;
  }

  void add_unquoted(char c) {
    constexpr std::string_view kNan = "NaN";
    constexpr std::array<std::string_view, 3> kNull = {"n", "u", "ll"};
    if (c == 'I') text_ += '"';
    if (std::exchange(owes_minus_, c == '-')) text_ += '-';
    if (c == kNan[nan_letters_]) {
      text_ += kNull[nan_letters_];
      nan_letters_ = (nan_letters_ + 1) % 3;
    } else if (!owes_minus_) {
      text_ += c;
    }
    if (c == 'y') text_ += '"';
    quoted_ = c == '"';
  }

  std::string path_;
  TextInput input_;
  std::string text_;
  int64_t record_bytes_ = 0;
  bool quoted_ = false, escaped_ = false, owes_minus_ = false;
  size_t nan_letters_ = 0;
};

/// One column of a batch. Values are kept as they were spelled, so that no digit is lost.
struct JsonColumn {
  arrow::StringBuilder values;
  std::vector<int32_t> offsets = {0};
  /// A bit for each row that is not null.
  std::vector<uint8_t> filled;
  bool has_lists = false, only_integers = true;
  /// Whether the record being read has this key, and a value other than null under it.
  bool has_key = false, has_value = false;

  void end_row(const std::string& path) {
    if (!has_value && values.length() == offsets.back()) check_read(values.AppendNull(), path);
    has_key = false;
    const size_t row = offsets.size() - 1;
    filled.resize(row / 8 + 1);
    filled.back() |= int{std::exchange(has_value, false)} << row % 8;
    offsets.push_back(static_cast<int32_t>(values.length()));
  }

  std::shared_ptr<arrow::Array> finish(const std::string& path) {
    if (has_lists) {
      const auto rows = std::ssize(offsets) - 1;
      const auto items = check_read(values.Finish(), path);
      return std::make_shared<arrow::ListArray>(arrow::list(arrow::utf8()), rows,
                                                arrow::Buffer::FromVector(offsets), items,
                                                arrow::Buffer::FromVector(filled));
    }
    const auto texts = check_read(values.Finish(), path);
    return only_integers ? arrow::compute::Cast(*texts, arrow::int64()).ValueOr(texts) : texts;
  }
};

/// One of Spark ML's vectors, which is an object of `values` and, if it is sparse, their `indices`
/// and its `size`.
struct JsonVector {
  std::map<std::string, std::vector<std::string>> parts;
  std::string key;

  /// Its numbers as they were spelled, or nothing if the object is no such vector.
  std::optional<std::vector<std::string>> numbers() {
    if (!parts.contains("values") || parts["type"].size() != 1) return std::nullopt;
    if (parts["type"].front() == "1") return std::move(parts["values"]);
    const std::vector<std::string>&indices = parts["indices"], &values = parts["values"];
    const int64_t size = parse_integer(join(parts["size"], " ")).value_or(-1);
    if (size < 0 || size > kLongestRowBytes / 8 || indices.size() != values.size())
      return std::nullopt;
    std::vector<std::string> dense(size, "0");
    for (size_t i = 0; i < indices.size(); ++i) {
      const int64_t place = parse_integer(indices[i]).value_or(-1);
      if (place < 0 || place >= size) return std::nullopt;
      dense[place] = values[i];
    }
    return dense;
  }
};

class RecordReader final : public nlohmann::json_sax<Json> {
 public:
  /// Gives the place among `keys` of the column that a record's key belongs to, or -1.
  using FindColumn = std::function<int(const std::string&)>;

  RecordReader(const TableFile& file, std::vector<std::string> keys, FindColumn find)
      : path_(file.path.string()),
        keys_(std::move(keys)),
        find_(std::move(find)),
        columns_(keys_.size()),
        text_(file) {}

  /// Calls `go_on` after each record, until it says no.
  void read(const std::function<bool()>& go_on) {
    go_on_ = &go_on;
    std::istream stream(&text_);
    while (text_.has_more() && Json::sax_parse(stream, this, Json::input_format_t::json, false)) {
    }
  }

  int64_t rows() const { return rows_; }
  bool batch_is_full() const { return batch_bytes_ >= kBatchBytes; }

  void emit_batch(const EmitBatch& emit) {
    arrow::ArrayVector arrays;
    for (JsonColumn& column : columns_) arrays.push_back(column.finish(path_));
    columns_ = std::vector<JsonColumn>(keys_.size());
    batch_bytes_ = 0;
    emit(arrays, text_.share());
  }

  bool null() override { return put(std::nullopt, true); }
  bool boolean(bool value) override { return put(value ? "true" : "false", false); }
  bool number_integer(int64_t value) override { return put(std::to_string(value), true); }
  bool number_unsigned(uint64_t value) override { return put(std::to_string(value), true); }
  bool number_float(double /*value*/, const std::string& text) override { return put(text, false); }
  bool string(std::string& value) override { return put(value, false); }
  bool binary(binary_t& /*value*/) override { return false; }

  bool start_object(size_t /*size*/) override {
    if (depth_ == 0) column_ = nullptr;
    if (column_ != nullptr && depth_ > 1) reject_object();
    if (column_ != nullptr) vector_.emplace();
    return descend();
  }

  bool start_array(size_t /*size*/) override {
    if (depth_ == 0) return !std::exchange(in_list_, true) || put(std::nullopt, false);
    if (column_ != nullptr) column_->has_lists = column_->has_value = true;
    return descend();
  }

  bool end_array() override {
    depth_ > 0 ? void(--depth_) : void(in_list_ = false);
    return true;
  }

  bool key(std::string& name) override {
    if (vector_) vector_->parts[vector_->key = name];
    if (depth_ > 1) return true;
    const int place = find_(name);
    column_ = place < 0 ? nullptr : &columns_[place];
    if (column_ != nullptr && std::exchange(column_->has_key, true)) {
      reject_value("the record has this key twice");
    }
    return true;
  }

  bool end_object() override {
    if (vector_) {
      const auto numbers = vector_->numbers();
      vector_.reset();
      if (!numbers) reject_object();
      for (const std::string& number : *numbers) put(number, false);
    }
    if (--depth_ > 0) return true;
    for (JsonColumn& column : columns_) column.end_row(path_);
    batch_bytes_ += 4 * std::ssize(columns_);
    ++rows_;
    text_.end_record();
    return (*go_on_)();
  }

  bool parse_error(size_t /*position*/, const std::string& /*token*/,
                   const Json::exception& error) override {
    // The library counts lines from the start of the record, which would mislead, so its position
    // is cut from the message.
    const std::string message = json_message(error);
    reject("{}, row {}: this is not valid JSON: {}", path_, rows_ + 1,
           trim(message.substr(message.find(':') + 1)));
  }

 private:
  bool descend() {
    if (++depth_ > kDeepestNesting) {
      reject("{}, row {}: it nests deeper than {} levels", path_, rows_ + 1, kDeepestNesting);
    }
    return true;
  }

  bool put(std::optional<std::string_view> text, bool is_integer) {
    if (depth_ == 0) {
      reject(R"({}, row {}: expected an object such as {{"id": 1}})", path_, rows_ + 1);
    }
    if (column_ == nullptr) return true;
    if (vector_) {
      if (text || depth_ > 2) vector_->parts[vector_->key].emplace_back(text.value_or(""));
      return true;
    }
    column_->only_integers &= is_integer;
    column_->has_value |= text.has_value();
    check_read(text ? column_->values.Append(*text) : column_->values.AppendNull(), path_);
    batch_bytes_ += std::ssize(text.value_or("")) + (column_->has_lists ? 4 : 0);
    return true;
  }

  [[noreturn]] void reject_object() const {
    reject_value(
        "it holds an object, not a number, text, list or Spark ML vector. The file needs an object "
        "for each row, as pandas writes with orient='records'.");
  }

  [[noreturn]] void reject_value(std::string_view problem) const {
    reject("{}, row {}, column {}: {}", path_, rows_ + 1, quote(keys_[column_ - columns_.data()]),
           problem);
  }

  std::string path_;
  std::vector<std::string> keys_;
  FindColumn find_;
  std::vector<JsonColumn> columns_;
  JsonText text_;
  const std::function<bool()>* go_on_ = nullptr;
  /// The column of the key being read, or null if that key is not wanted.
  JsonColumn* column_ = nullptr;
  /// The object being read under that key, if any.
  std::optional<JsonVector> vector_;
  /// A record's own keys are at depth 1.
  int depth_ = 0;
  bool in_list_ = false;
  int64_t rows_ = 0, batch_bytes_ = 0;
};

void read_records(const TableFile& file, const std::vector<std::string>& header,
                  std::span<const int> places, const EmitBatch& emit) {
  std::vector<std::string> keys;
  std::unordered_map<std::string, int> exact, loose;
  for (const std::string& key : header) exact[key] = -1;
  for (const int place : places) {
    exact[header[place]] = loose[loose_name(header[place])] = static_cast<int>(keys.size());
    keys.push_back(header[place]);
  }
  // A later record may spell a key in another way than the first ones did.
  RecordReader records(file, keys, [&](const std::string& key) {
    if (const auto found = exact.find(key); found != exact.end()) return found->second;
    const auto found = loose.find(loose_name(key));
    return found == loose.end() ? -1 : found->second;
  });
  records.read([&] {
    if (records.batch_is_full()) records.emit_batch(emit);
    return true;
  });
  records.emit_batch(emit);
}

/// Returns false if the value holds an object.
bool put_value(const Json& value, const std::string& source, JsonColumn& column) {
  if (value.is_object()) return false;
  if (value.is_array()) {
    column.has_lists = column.has_value = true;
    return std::ranges::all_of(value,
                               [&](const Json& item) { return put_value(item, source, column); });
  }
  column.only_integers &= value.is_null() || value.is_number_integer();
  column.has_value |= !value.is_null();
  check_read(value.is_null() ? column.values.AppendNull()
                             : column.values.Append(value.is_string() ? value.get<std::string>()
                                                                      : value.dump()),
             source);
  return true;
}

}  // namespace

Cells json_cells(std::span<const Json* const> values, const std::string& source,
                 const std::string& column) {
  JsonColumn built;
  for (const Json* value : values) {
    if (value != nullptr && !put_value(*value, source, built)) {
      reject("{}, row {}, column {}: it holds an object, not a number, text or list", source,
             built.offsets.size(), quote(column));
    }
    built.end_row(source);
  }
  return {built.finish(source), {.file = source, .column = column, .pads_lists = true}};
}

TableSource open_json(const TableFile& file, std::span<const std::string> wanted) {
  // The file has no header, and a record may leave keys out. So a first reading collects keys until
  // every wanted column has been seen, and those keys serve as the header. The others are only for
  // messages, so there is a limit to them.
  constexpr size_t kMostOtherKeys = 1 << 12;
  std::unordered_set<std::string> all_wanted, seen;
  for (const std::string& name : wanted) all_wanted.insert(loose_name(name));
  std::unordered_set<std::string> missing = all_wanted;
  std::vector<std::string> header;
  RecordReader first(file, {}, [&](const std::string& key) {
    if (seen.contains(key)) return -1;
    const std::string loose = loose_name(key);
    missing.erase(loose);
    if (header.size() < kMostOtherKeys || all_wanted.contains(loose)) {
      header.push_back(*seen.insert(key).first);
    }
    return -1;
  });
  first.read([&] { return !missing.empty() || header.empty(); });
  const auto read = [file, header](std::span<const int> places, const EmitBatch& emit) {
    read_records(file, header, places, emit);
  };
  return {header, read, first.rows() == 0};
}

}  // namespace squall

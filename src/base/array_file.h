// One file of named, aligned arrays that are used in place once mapped. Partitions and checkpoints
// are both stored this way; docs/graph-format.md gives the bytes.
#pragma once

#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "base/array.h"
#include "base/buffer.h"
#include "base/files.h"
#include "base/mapping.h"

namespace squall {

class ArrayWriter {
 public:
  explicit ArrayWriter(const std::filesystem::path& file);

  /// Starts an array, whose rows then come through `append`.
  void begin(std::string name, DType dtype, int64_t width = 1);
  void append(std::span<const std::byte> bytes);

  template <typename Values>
  void add(std::string name, DType dtype, int64_t width, const Values& values) {
    begin(std::move(name), dtype, width);
    append(std::as_bytes(std::span(values)));
  }

  /// Adds `count` ids, all below `bound`, in the narrowest type; `id_at(i)` gives each.
  template <typename IdAt>
  void add_ids(std::string name, int64_t bound, int64_t count, const IdAt& id_at) {
    const DType dtype = IdArray::dtype_for(bound);
    const size_t id_bytes = size_of(dtype);
    begin(std::move(name), dtype);
    for (int64_t i = 0; i < count; ++i) {
      const int64_t id = id_at(i);
      append(std::as_bytes(std::span(&id, 1)).first(id_bytes));
    }
  }

  /// Writes the index and returns a hash of the file's content.
  uint64_t finish();

 private:
  struct Entry {
    std::string name;
    DType dtype;
    int64_t width;
    int64_t offset;
    int64_t bytes = 0;
  };
  void write(std::span<const std::byte> bytes);
  void flush();

  OutputFile file_;
  Buffer<std::byte> block_;
  size_t block_used_ = 0;
  int64_t position_ = 0;
  uint64_t hash_ = 0;
  std::vector<Entry> entries_;
};

/// Every way in which the file is not as expected is an InputError that names it.
class ArrayFile {
 public:
  explicit ArrayFile(const std::filesystem::path& file);

  bool contains(const std::string& name) const { return arrays_.contains(name); }

  /// A negative `rows` accepts any number.
  Array get(const std::string& name, DType dtype, int64_t rows, int64_t width = 1) const;
  IdArray get_ids(const std::string& name, int64_t bound, int64_t rows) const {
    return IdArray(get(name, IdArray::dtype_for(bound), rows));
  }

  [[noreturn]] void reject_as_damaged(std::string_view reason) const;

 private:
  std::filesystem::path path_;
  Mapping mapping_;
  std::map<std::string, Array> arrays_;
};

}  // namespace squall

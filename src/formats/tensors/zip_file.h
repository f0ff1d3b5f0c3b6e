#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "formats/tensors/saved_array.h"

struct zip;

namespace squall {

/// A ZIP archive, for one thread. Damage, found early or late, is an InputError that names it.
class ZipFile {
 public:
  struct Entry {
    std::string name;
    int64_t size_bytes;
  };

  explicit ZipFile(const std::filesystem::path& file);

  const std::string& path() const { return path_; }
  const std::vector<Entry>& entries() const { return entries_; }

  /// The stream keeps the archive open. Its checksum is compared once it has all been read.
  ReadBytes open(int entry) const;

  /// What `open` needs, without the list of entries.
  std::function<ReadBytes()> opener(int entry) const;

 private:
  std::string path_;
  std::shared_ptr<zip> archive_;
  std::vector<Entry> entries_;
};

}  // namespace squall

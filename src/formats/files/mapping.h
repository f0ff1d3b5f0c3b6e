#pragma once

#include <cstddef>
#include <filesystem>
#include <span>

namespace squall {

/// Owns a range of mapped memory. Its address survives a move.
class Mapping {
 public:
  Mapping() = default;
  Mapping(Mapping&& other) noexcept;
  Mapping& operator=(Mapping&& other) noexcept;
  ~Mapping();

  /// Maps a file read-only. The host's other processes share its pages through the page cache.
  static Mapping of_file(const std::filesystem::path& file);

  /// Zeroed private memory, on huge pages where the kernel has them.
  static Mapping zeroed(size_t bytes);

  /// Zeroed memory that the kernel may evict to a nameless file in `folder`.
  static Mapping spilled(const std::filesystem::path& folder, size_t bytes);

  /// Maps an open file for writing. Every process that maps the file sees the changes.
  static Mapping writable(int descriptor, size_t bytes);

  std::span<std::byte> bytes() const { return bytes_; }

  /// Takes a mapped file's pages out of this process until they are read again. Use it only on the
  /// mapping of a file.
  void release_pages() const;

 private:
  Mapping(int descriptor, size_t bytes, int protection);
  std::span<std::byte> bytes_;
};

/// Reads mapped ranges in ahead of their use, if together they take under half the machine's
/// memory.
void prefault(std::span<const std::span<const std::byte>> ranges);

}  // namespace squall

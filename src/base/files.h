// Finished work appears by rename, so a reader sees all of the old or all of the new.
#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string_view>

namespace squall {

/// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept;
  Descriptor& operator=(Descriptor&& other) noexcept;
  ~Descriptor();

  int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_;
};

/// A file that is written from start to end. Failures name the file and the reason.
class OutputFile {
 public:
  explicit OutputFile(std::filesystem::path path, bool append = false);
  void write(std::span<const std::byte> bytes);
  void write(std::string_view text) { write(std::as_bytes(std::span(text))); }

 private:
  std::filesystem::path path_;
  Descriptor descriptor_;
};

/// Rejects a missing file, naming its `role` and the nearest name in its folder.
void require_file(const std::filesystem::path& file, std::string_view role);

/// Rejects a folder that could not be made or written to. Makes nothing.
void require_writable_folder(const std::filesystem::path& folder, std::string_view role);

void replace_file(const std::filesystem::path& file, std::string_view content);

/// The hidden sibling in which `target` is prepared.
std::filesystem::path staging_path(const std::filesystem::path& target);

/// Makes an empty staging folder for `target`, discarding what an interrupted run left there.
void begin_folder(const std::filesystem::path& target);

/// A network file system may report a full disk only now, and only to the host that wrote.
void flush_to_disk(const std::filesystem::path& path);

/// Flushes the files in `staged` to disk and puts the folder in the place of `target`.
void publish_folder(const std::filesystem::path& staged, const std::filesystem::path& target);

}  // namespace squall

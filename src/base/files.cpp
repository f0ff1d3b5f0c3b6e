#include "base/files.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <utility>

#include "base/error.h"
#include "base/text.h"

namespace squall {
namespace fs = std::filesystem;
namespace {

fs::path folder_of(const fs::path& path) { return fs::absolute(path).parent_path(); }

}  // namespace

void flush_to_disk(const fs::path& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file || (fsync(file.get()) != 0 && errno != EINVAL)) {
    fail("cannot write {}: {}", path.string(), system_message());
  }
}

Descriptor::Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}

Descriptor& Descriptor::operator=(Descriptor&& other) noexcept {
  std::swap(number_, other.number_);
  return *this;
}

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

OutputFile::OutputFile(fs::path path, bool append)
    : path_(std::move(path)),
      descriptor_(open(path_.c_str(),
                       O_WRONLY | O_CREAT | (append ? O_APPEND : O_TRUNC) | O_CLOEXEC, 0666)) {
  if (!descriptor_) fail("cannot write {}: {}", path_.string(), system_message());
}

void OutputFile::write(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_.get(), bytes.data(), bytes.size());
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) fail("cannot write {}: {}", path_.string(), system_message());
    bytes = bytes.subspan(written);
  }
}

void require_file(const fs::path& file, std::string_view role) {
  std::error_code error;
  if (fs::is_directory(file, error)) {
    reject("{} {} is a folder; name a file", role, quote(file.string()));
  }
  if (fs::exists(file, error)) return;
  const fs::path folder = file.empty() ? fs::current_path() : folder_of(file);
  if (!fs::is_directory(folder, error)) {
    reject("{} {} does not exist, nor does its folder {}", role, quote(file.string()),
           folder.string());
  }
  std::vector<std::string> similar;
  for (const auto& entry : fs::directory_iterator(folder, error)) {
    if (entry.path().extension() == file.extension()) similar.push_back(entry.path().filename());
  }
  if (similar.empty()) {
    reject("{} {} does not exist in {}", role, quote(file.string()), folder.string());
  }
  reject("{} {} does not exist in {}. {}", role, quote(file.string()), folder.string(),
         offer_names(file.filename().string(), similar));
}

void require_writable_folder(const fs::path& folder, std::string_view role) {
  std::error_code error;
  fs::path existing = folder.empty() ? fs::current_path() : fs::absolute(folder);
  while (!fs::exists(existing, error) && existing.has_relative_path()) {
    existing = existing.parent_path();
  }
  if (!fs::is_directory(existing, error)) {
    reject("{} {} must be a folder, but {} is a file", role, quote(folder.string()),
           existing.string());
  }
  if (access(existing.c_str(), W_OK | X_OK) != 0) {
    reject("{} {} cannot be written: {}", role, quote(folder.string()), system_message());
  }
}

fs::path staging_path(const fs::path& target) {
  return target.parent_path() / ("." + target.filename().string() + ".partial");
}

void replace_file(const fs::path& file, std::string_view content) {
  const fs::path staged = staging_path(file);
  OutputFile(staged).write(content);
  flush_to_disk(staged);
  fs::rename(staged, file);
  flush_to_disk(folder_of(file));
}

void begin_folder(const fs::path& target) {
  fs::remove_all(staging_path(target));
  fs::create_directories(staging_path(target));
}

void publish_folder(const fs::path& staged, const fs::path& target) {
  for (const auto& entry : fs::directory_iterator(staged)) {
    if (entry.is_regular_file()) flush_to_disk(entry.path());
  }
  flush_to_disk(staged);
  fs::path old = staged;
  if (!fs::exists(target)) {
    fs::rename(staged, target);
  } else if (renameat2(AT_FDCWD, staged.c_str(), AT_FDCWD, target.c_str(), RENAME_EXCHANGE) != 0) {
    // NFS cannot swap two folders. The old one stays whole beside the target until the new is in.
    old.concat(".old");
    fs::remove_all(old);
    fs::rename(target, old);
    fs::rename(staged, target);
  }
  flush_to_disk(folder_of(target));
  fs::remove_all(old);
}

}  // namespace squall

#include "engine/output/shared_files.h"

#include <sys/stat.h>

#include <fstream>
#include <random>
#include <sstream>

#include "base/hash.h"
#include "base/uris.h"
#include "formats/files/files.h"
#include "formats/files/mapping.h"
#include "formats/files/moves.h"

namespace squall {
namespace fs = std::filesystem;
namespace {

/// With those one folder further down.
std::vector<fs::path> files_in(const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, error), end; entry != end;
       entry.increment(error)) {
    if (entry.depth() == 2) entry.disable_recursion_pending();
    if (entry->is_regular_file()) files.push_back(entry->path());
  }
  std::ranges::sort(files);
  return files;
}

/// Collective. This rank's `files` go to each of its `receivers`, and what it gets goes `into`.
/// The files are in that folder too.
void ship(Group& group, std::span<const fs::path> files, const std::vector<int>& receivers,
          const fs::path& into) {
  // By sender, the name and the file that it is sending. Its files come one after another.
  std::vector<std::pair<std::string, std::unique_ptr<OutputFile>>> arriving(group.size());
  size_t offset = 0;
  while (group.any("more files", !files.empty() && !receivers.empty())) {
    std::vector<Message> outgoing(group.size());
    if (!files.empty() && !receivers.empty()) {
      const Mapping mapping = Mapping::of_file(files.front());
      const auto rest = mapping.bytes().subspan(offset);
      const auto piece = rest.first(std::min(rest.size(), Group::kChunkBytes));
      for (const int rank : receivers) {
        outgoing[rank].put(files.front().lexically_relative(into).string());
        outgoing[rank].put(piece);
      }
      offset = piece.size() == rest.size() ? 0 : offset + piece.size();
      if (offset == 0) files = files.subspan(1);
    }
    for (size_t sender = 0; Message& message : group.exchange("files", std::move(outgoing))) {
      auto& [open_name, file] = arriving[sender++];
      if (message.bytes().empty()) continue;
      const auto letters = message.take<char>();
      const std::string name(letters.begin(), letters.end());
      if (std::exchange(open_name, name) != name) {
        fs::create_directories((into / name).parent_path());
        file = std::make_unique<OutputFile>(into / name);
      }
      file->write(message.take<std::byte>());
    }
  }
}

std::string fingerprint(const fs::path& folder, const std::string& tell_tale) {
  std::ostringstream text;
  for (const fs::path& file : files_in(folder)) text << file.filename() << fs::file_size(file);
  if (fs::exists(folder / tell_tale))
    text << hash_bytes(Mapping::of_file(folder / tell_tale).bytes());
  return text.str();
}

}  // namespace

StagedFolder::StagedFolder(Group& group, const fs::path& first_target, Remover remover)
    : group_(group) {
  const fs::path target = group.broadcast("staged folder", first_target);
  path_ = staging_path(target);
  const std::string marker = fmt::format(".seen-{:08x}", std::random_device()());
  if (group.rank() == 0) {
    if (remover == Remover::kThis) leftover_.emplace(path_);
    begin_folder(target);
    OutputFile(path_ / marker).write("");
  }
  marker_ = path_ / group.broadcast("begin folder", marker);
  shared_ = fs::exists(marker_);
  if (shared_) return;
  // A bucket's files lie in the scratch folder, which may have another name on this host.
  const fs::path own = fs::path(is_copy(target) ? first_target : target)
                           .concat(fmt::format(".rank-{}", group.rank()));
  path_ = staging_path(own);
  leftover_.emplace(path_);
  begin_folder(own);
}

StagedFolder::~StagedFolder() {
  if (leftover_ && std::uncaught_exceptions() > 0) discard_staged(path_);
}

void StagedFolder::collect(std::span<const fs::path> written) {
  if (shared_) std::ranges::for_each(written, flush_to_disk);
  ship(group_, written.first(shared_ ? 0 : written.size()), {0}, path_);
  if (!shared_) fs::remove_all(path_);
  if (group_.rank() == 0 && !fs::remove(marker_))
    fail("{} was removed while it was being written, perhaps by another job", path_.string());
}

/// A scratch folder that goes with this object, or with the process.
struct ReadableFolder::Copy {
  explicit Copy(const fs::path& scratch)
      : path(scratch /
             fmt::format("squall-{:08x}{:08x}", std::random_device()(), std::random_device()())) {
    if (mkdir(path.c_str(), S_IRWXU) != 0)
      fail("cannot make a folder in {}: {}", scratch.string(), system_message());
  }
  ~Copy() {
    std::error_code ignored;
    fs::remove_all(path, ignored);
  }

  fs::path path;
  Leftover leftover{path};
};

ReadableFolder::ReadableFolder(Group& group, const fs::path& folder, const std::string& tell_tale,
                               const fs::path& scratch)
    : path_(group.broadcast("folder", folder)) {
  const std::string own = fingerprint(path_, tell_tale);
  const bool lacks = group.broadcast("fingerprint", own) != own;
  const std::vector<int> lacking =
      group.gather("lacking", std::vector<int>(lacks ? 1 : 0, group.rank()));
  if (lacks) {
    copy_ = std::make_unique<Copy>(scratch);
    path_ = copy_->path;
  }
  ship(group, group.rank() == 0 ? files_in(path_) : std::vector<fs::path>(), lacking, path_);
}

ReadableFolder::~ReadableFolder() = default;

}  // namespace squall

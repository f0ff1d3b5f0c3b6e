#include "construct/importers/ogb_source.h"

#include <unistd.h>

#include <map>

#include "base/log.h"
#include "base/progress.h"
#include "base/signals.h"
#include "base/text.h"
#include "formats/files/files.h"
#include "formats/locations/download.h"
#include "formats/tensors/zip_file.h"

namespace squall {
namespace fs = std::filesystem;
namespace {

constexpr std::string_view kHome = "https://snap.stanford.edu/ogb/data/nodeproppred/";

const std::vector<OgbSet>& ogb_sets() {
  static const std::vector<OgbSet> sets = {
      {"ogbn-arxiv", "arxiv", "node,interacts,node"},
      {"ogbn-products", "products", "node,interacts,node", true},
      {"ogbn-mag", "mag", "author,writes,paper"},
      {"ogbn-papers100M", "papers100M-bin", "node,interacts,node"}};
  return sets;
}

/// The entry's path from raw/ or split/ on, or nothing if it is not needed.
fs::path wanted_path(const ZipFile& zip, const std::string& name) {
  fs::path wanted;
  int above = 0;
  for (const fs::path& part : fs::path(name)) {
    if (part == ".." || part.is_absolute()) {
      reject("{} has the entry {}, which leads out of its folder", zip.path(), quote(name));
    }
    if (wanted.empty() && part != "raw" && part != "split") {
      above += int{part != "."};
    } else {
      wanted /= part;
    }
  }
  return above <= 1 && wanted.has_filename() && !wanted.filename().string().starts_with('.')
             ? wanted
             : "";
}

void unpack(const fs::path& archive, const fs::path& folder) {
  const ZipFile zip(archive);
  std::map<fs::path, int> entries;
  int64_t total = 0, done = 0;
  for (int entry = 0; entry < std::ssize(zip.entries()); ++entry) {
    const fs::path path = wanted_path(zip, zip.entries()[entry].name);
    if (!path.empty() && entries.emplace(path, entry).second)
      total += zip.entries()[entry].size_bytes;
  }
  if (entries.empty() || *entries.begin()->first.begin() != "raw") {
    reject("{} is not one of OGB's archives: it has no folder raw/", zip.path());
  }
  require_free_space(existing_ancestor(folder), total, "the data set", "choose another --filepath");
  const DeferredSignals signals;
  const StagingFolder staging(folder);
  Progress progress("Unpacking", 0, total, isatty(STDERR_FILENO) != 0);
  Buffer<std::byte> bytes;
  for (const auto& [path, entry] : entries) {
    fs::create_directories((staging.path() / path).parent_path());
    OutputFile file(staging.path() / path);
    const ReadBytes read = zip.open(entry);
    for (int64_t left = zip.entries()[entry].size_bytes; left > 0; left -= std::ssize(bytes)) {
      stop_if_signalled();
      bytes.resize(std::min<int64_t>(left, 1 << 20));
      read(bytes);
      file.write(bytes);
      done += std::ssize(bytes);
      progress.update(done, format_bytes(done));
    }
    flush_to_disk(staging.path() / path);
  }
  fs::rename(staging.path(), folder);
}

}  // namespace

std::vector<std::string> ogb_names() { return names_of(ogb_sets()); }

const OgbSet* find_ogb_set(std::string_view name) {
  for (const OgbSet& set : ogb_sets()) {
    if (lower_case(set.name) == lower_case(name)) return &set;
  }
  return nullptr;
}

fs::path fetch_ogb(const OgbSet& set, const OgbSource& source) {
  const bool is_archive = fs::is_regular_file(source.folder);
  const fs::path root = is_archive ? fs::absolute(source.folder).parent_path() : source.folder;
  fs::path folder = root / replace_all(set.name, "-", "_");
  for (const fs::path& place : {folder, root / set.archive, is_archive ? folder : root}) {
    if (fs::is_directory(place / "raw")) return place;
  }
  if (fs::exists(folder) && !fs::is_empty(folder)) {
    reject("{} has no folder raw/. Move it away, or choose another --filepath.", folder.string());
  }
  require_writable_folder(root, "--filepath");
  const fs::path archive = is_archive ? source.folder : root / (set.archive + ".zip");
  const bool is_ours = !fs::exists(archive);
  if (is_ours) {
    const std::string url =
        source.url.empty() ? fmt::format("{}{}.zip", kHome, set.archive) : source.url;
    log_info("{} does not hold {} yet. Downloading {}", root.string(), set.name, url);
    fs::create_directories(root);
    download(url, archive);
  }
  try {
    unpack(archive, folder);
  } catch (const InputError& error) {
    reject("{}{}", error.what(), is_archive ? "" : ". Remove the archive to download it afresh.");
  }
  if (is_ours) fs::remove(archive);
  return folder;
}

}  // namespace squall

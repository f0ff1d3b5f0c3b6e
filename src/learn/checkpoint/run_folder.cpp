#include "learn/checkpoint/run_folder.h"

#include "base/text.h"
#include "formats/files/encoding.h"
#include "formats/files/files.h"
#include "learn/checkpoint/checkpoint_info.h"
#include "learn/checkpoint/graphstorm_checkpoint.h"

namespace squall {
namespace fs = std::filesystem;
namespace {

constexpr std::string_view kBestFile = "best_checkpoint.txt";

}  // namespace

fs::path newest_checkpoint(const fs::path& folder, const std::string& token) {
  std::tuple<int64_t, int64_t, fs::path> newest;
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(folder, error)) {
    if (!entry.path().filename().string().starts_with("epoch-") || !entry.is_directory()) continue;
    if (!fs::exists(entry.path() / kCheckpointInfoFile)) continue;
    const RunState state = read_checkpoint_info(entry.path()).run;
    if (token.empty() || state.token == token)
      newest = std::max(newest, {state.generation, state.step, entry.path()});
  }
  return std::get<fs::path>(newest);
}

void mark_best_checkpoint(const fs::path& folder) {
  replace_file(folder.parent_path() / kBestFile, folder.filename().string() + "\n");
}

fs::path find_checkpoint(const fs::path& path) {
  const auto is_checkpoint = [](const fs::path& folder) {
    std::error_code unreadable;
    return fs::exists(folder / kCheckpointInfoFile, unreadable) || is_graphstorm_checkpoint(folder);
  };
  if (is_checkpoint(path)) return path;
  if (fs::exists(path / kBestFile)) {
    return path / trim(read_text_file(path / kBestFile, "the name of the best checkpoint"));
  }
  std::vector<std::string> found;
  std::error_code error;
  for (const fs::path& folder : {path, fs::absolute(path).parent_path()}) {
    for (const auto& entry : fs::directory_iterator(folder, error)) {
      if (is_checkpoint(entry.path())) found.push_back(entry.path());
    }
  }
  reject("restore_model_path {} {}. {}", quote(path.string()),
         fs::exists(path) ? "holds no checkpoint" : "does not exist",
         found.empty()
             ? "Give the save_model_path of a training run, or a folder in it such as epoch-0."
             : offer_names(fs::absolute(path).string(), found));
}

}  // namespace squall

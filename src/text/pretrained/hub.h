#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>

namespace squall {

/// A folder, or a model's name on Hugging Face.
struct ModelName {
  std::string name;
  /// A branch, a tag or a commit. Empty stands for the main branch.
  std::string revision;

  bool operator==(const ModelName&) const = default;
};

/// Finds the files of one model. Those on Hugging Face are downloaded into its own cache, unless
/// they are there already.
class ModelFolder {
 public:
  /// Rejects a model that cannot be had.
  explicit ModelFolder(ModelName model);

  /// For a model on Hugging Face, the revision is the commit that was found.
  const ModelName& model() const { return found_; }
  const std::filesystem::path& path() const { return path_; }

  /// Gives nothing for a file that the model lacks, or that is not cached and cannot be fetched.
  std::optional<std::filesystem::path> find(const std::string& file) const;

  /// The first of the files that is at hand, or else the first that can be fetched.
  std::filesystem::path find_any(std::span<const std::string> files) const;

  /// Whether `find` gives nothing only because the hub cannot be asked.
  bool is_in_doubt(const std::string& file) const;

 private:
  void find_commit();
  bool fetch(const std::string& file) const;
  std::filesystem::path absence_mark(const std::string& file) const;

  ModelName found_;
  std::string asked_revision_;
  /// The model's part of the cache. It is empty for a folder.
  std::filesystem::path cache_;
  std::filesystem::path path_;
  /// Why the hub is not asked, if it is not.
  std::string why_offline_;
};

}  // namespace squall

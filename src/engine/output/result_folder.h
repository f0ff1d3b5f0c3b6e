// A folder of results holds those of one model, whole. A job stages all that it writes, and only
// then takes the earlier results out and puts its own in. A hidden record lists the files that
// Squall wrote, and no others are ever deleted. docs/formats.md gives its fields.
#pragma once

#include <filesystem>
#include <list>
#include <string>
#include <vector>

#include "engine/output/result_names.h"
#include "formats/files/json.h"
#include "formats/files/leftovers.h"
#include "formats/files/moves.h"

namespace squall {

/// Where results come from.
struct ResultOrigin {
  /// Tells one model on one graph from another. It is empty for a model of the user's own, whose
  /// results come one type at a time.
  std::string model;
  bool is_training = false;
  /// The id of the training run, if it has one. A run replaces its own earlier results.
  std::string run;
  /// Whether the results of any other training run may be deleted too.
  bool replaces_training = false;
  /// What lists or scores were asked for. Those for another question are not deleted.
  std::string question;
};

/// Every rank has one, but only rank 0's looks at the disk. The caller must have claimed and
/// recovered the folder. A `place` is a folder within it, such as a node type's.
class ResultFolder {
 public:
  /// Results that have no record, such as GraphStorm's, are looked for in the `usual_places` and
  /// in those that are written.
  ResultFolder(std::filesystem::path path, ResultOrigin origin,
               std::vector<std::filesystem::path> usual_places = {});
  ResultFolder(const ResultFolder&) = delete;
  ResultFolder& operator=(const ResultFolder&) = delete;
  /// Removes what was staged and not published.
  ~ResultFolder();

  const std::filesystem::path& path() const { return path_; }

  /// Whether the place has embeddings now that may be those of all its type's nodes.
  bool holds_all_nodes(const std::filesystem::path& place) const;

  /// Announces files for a place. They are to be written in the `staging_path` of the result.
  std::filesystem::path stage(const std::filesystem::path& place, ResultSort sort);
  /// The same for files that rank 0 writes alone. It makes and returns the folder for them.
  std::filesystem::path stage_summary(const std::filesystem::path& place, ResultSort sort);

  /// Adds to what the record says of the tables in a place.
  void note(const std::filesystem::path& place, ResultSort sort, const Json& facts);

  /// Earlier results stay if they are the same model's and of the other kind, such as embeddings
  /// beside new predictions. The rest are deleted where new files replace them, and otherwise
  /// moved aside.
  void publish();

 private:
  struct Staged {
    std::filesystem::path place;
    ResultSort sort;
    std::filesystem::path folder;
  };
  struct Earlier;

  std::vector<Earlier> find_earlier(const Json& record) const;
  bool may_delete(const Json& record) const;
  void check_movable(const std::vector<Earlier>& earlier) const;
  Json describe(const Json& record, const std::vector<Earlier>& earlier) const;
  std::vector<FileMove> moves_of(const std::vector<Earlier>& earlier,
                                 const std::filesystem::path& aside) const;
  FileMove stage_record(const std::string& name, const Json& record) const;
  void remove_emptied_places(const std::vector<Earlier>& earlier) const;

  std::filesystem::path path_;
  ResultOrigin origin_;
  std::vector<std::filesystem::path> usual_places_;
  std::vector<Staged> staged_;
  std::list<Leftover> leftovers_;
  Json facts_ = Json::object();
};

}  // namespace squall

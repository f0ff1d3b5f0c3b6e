// A user's table of sources, or of pairs. Only rank 0 reads it, a batch at a time, and every rank
// looks for the ids among its own nodes.
#pragma once

#include <functional>
#include <map>

#include "engine/fetch/own_ids.h"
#include "formats/tables/table_file.h"
#include "learn/model/loaded_model.h"

namespace squall {

/// The nodes that some rows of one column name.
struct NamedNodes {
  Buffer<GlobalId> nodes;
  Buffer<OriginalId> originals;
};

class IdFile {
 public:
  /// Collective. `types` has a node type for each column: the sources', and perhaps the
  /// destinations'. It reads the table through, and rejects one that names unknown nodes.
  IdFile(const LoadedModel& model, const std::filesystem::path& path, std::string option,
         std::vector<int> types);

  /// Collective. Every rank visits each batch, with an entry for each column. Only rank 0's have
  /// any nodes.
  void read(const std::function<void(const std::vector<NamedNodes>&)>& visit) const;

 private:
  struct Unknown;

  void open(const std::filesystem::path& path);
  void check() const;
  void read(const std::function<void(const std::vector<NamedNodes>&)>& visit,
            Unknown& unknown) const;
  NamedNodes find(int type, const RawIds& ids) const;

  const LoadedModel& model_;
  std::string option_;
  std::vector<int> types_;
  std::map<int, RawIdIndex> indices_;
  std::vector<TableFile> files_;
  Words columns_;
  /// A lone column of CSV that was taken whatever its name, which may really be the first id.
  RawIds doubtful_header_{true};
};

}  // namespace squall

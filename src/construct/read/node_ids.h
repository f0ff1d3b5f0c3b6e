// Keeps what is no node from becoming one: a marker for a missing id, a spreadsheet's row of
// totals, or the ids of a node type whose name is misspelt.
#pragma once

#include <functional>
#include <map>

#include "construct/description/spec.h"
#include "construct/read/id_map.h"

namespace squall {

/// Returns the ids with those that `is_missing` picks turned into empty rows.
SparseIds without(const SparseIds& read, const std::function<bool(std::string_view)>& is_missing);

/// Rejects a file without types that has a row of totals, or a footer. The last ids are judged by
/// their words, and any id by standing out among numbers.
class TotalsWatch {
 public:
  /// Takes each batch of an id column in turn, before its ids are added to `known`.
  void see(const Cells& cells, const SparseIds& read, const IdMap& known);
  /// Call it after the last batch.
  void end_file();

 private:
  void see_among_numbers(const Cells& cells, const SparseIds& read, const IdMap& known);

  /// What has been seen of one file. A suspect is the place and the text of an id, or is empty.
  struct Seen {
    std::string last_title, title_among_numbers, last_word;
    int64_t numbers = 0, words = 0;
    bool is_mixed = false;
  };
  Seen seen_;
};

/// Returns the ids that the edges mention for a node type, sorted. Missing ends are left out.
IdMap mentioned_ids(Workspace& workspace, const std::string& type,
                    const std::vector<TableSpec>& edges);

/// The node types, with a table or without.
std::vector<std::string> node_types_of(const GraphSpec& spec);

/// Rejects a node type without a table whose name is another type's in all but case, punctuation or
/// a plural.
void check_type_spellings(const GraphSpec& spec);

/// Rejects a node type that is in no relation, if the relations seem to call it by another name.
void check_unlinked_types(const GraphSpec& spec, const std::map<std::string, const IdMap*>& ids);

}  // namespace squall

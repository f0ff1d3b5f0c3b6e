#pragma once

#include "engine/fetch/own_ids.h"
#include "serve/answers/overlay.h"
#include "serve/protocol/query.h"

namespace squall {

/// Converts between the ids in requests and global ids, for stored nodes and an overlay's.
class NodeNames {
 public:
  explicit NodeNames(const Graph& graph);

  bool is_stored(int type, std::string_view id) const {
    return indices_[type].find(id).has_value();
  }

  /// Refuses an unknown id, with this `fault`.
  GlobalId find(const Overlay& overlay, int type, const std::string& id,
                Fault fault = Fault::kUnknownId) const;
  Buffer<GlobalId> find_all(const Overlay& overlay, int type,
                            std::span<const std::string> ids) const;

  /// A number or text, as the type's ids are.
  Reply spell(const Overlay& overlay, int type, GlobalId node) const;

 private:
  std::vector<RawIdIndex> indices_;
};

/// The node type or the relation that a request names. Without a name, the graph must have only
/// one.
int named_node_type(const Schema& schema, const std::string& name);
int named_relation(const Schema& schema, const std::string& name);

}  // namespace squall

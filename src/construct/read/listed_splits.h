// Splits whose members are listed in files, by raw id. Where they overlap, the earlier split wins.
#pragma once

#include "construct/read/id_map.h"
#include "construct/description/spec.h"

namespace squall {

std::vector<SplitData> listed_node_splits(Workspace& workspace, const SplitNames& names,
                                          const CustomSplit& custom, const std::string& type,
                                          const IdMap& ids);

struct EndMaps {
  const IdMap& sources;
  const IdMap& dests;
};

/// A listed pair takes in every edge between those nodes. `skip_unknown` passes over other pairs.
std::vector<SplitData> listed_edge_splits(Workspace& workspace, const SplitNames& names,
                                          const CustomSplit& custom, const EdgeTable& edges,
                                          EndMaps ids, bool skip_unknown);

}  // namespace squall

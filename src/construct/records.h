// The files that gconstruct leaves beside a graph.
#pragma once

#include "construct/spec.h"

namespace squall {

inline constexpr const char* kFittedDescriptionFile = "data_transform_new.json";

struct Records {
  /// The description of the tables, with the transforms and classes as they were fitted.
  Json description;
  Json node_label_stats, edge_label_stats;

  void write(const std::filesystem::path& folder) const;
};

Records make_records(const GraphSpec& spec, const WholeGraph& graph, bool add_reverse_edges);

/// For a graph that is made from another, whose features it keeps.
void copy_fitted_description(const std::filesystem::path& from_folder,
                             const std::filesystem::path& to_folder);

}  // namespace squall

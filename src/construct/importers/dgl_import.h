#pragma once

#include "construct/read/construct.h"

namespace squall {

struct ImportOptions {
  std::filesystem::path part_config;
  /// Only the options for the output and the resources are used.
  BuildOptions build;
};

/// Stores DGL's partitions as Squall's, with every node in the partition that it was in.
void import_graph(const ImportOptions& options);

}  // namespace squall

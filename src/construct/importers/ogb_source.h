#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace squall {

/// One of the Open Graph Benchmark's data sets for node classification.
struct OgbSet {
  std::string name;
  /// Of its archive, less ".zip".
  std::string archive;
  /// The relation that link prediction uses.
  std::string main_relation;
  /// Each edge is listed in one direction only.
  bool undirected = false;
};

std::vector<std::string> ogb_names();

/// Null for any other name. Letter case does not matter.
const OgbSet* find_ogb_set(std::string_view name);

struct OgbSource {
  std::string name;
  /// The data set's own folder, the one above it, or its archive.
  std::filesystem::path folder;
  std::string url;
};

/// The folder that holds raw/ and split/, downloaded and unpacked if it is not there yet.
std::filesystem::path fetch_ogb(const OgbSet& set, const OgbSource& source);

}  // namespace squall

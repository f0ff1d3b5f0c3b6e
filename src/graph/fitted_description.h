// The file beside a graph that describes its tables, with the transforms and classes as they were
// fitted to the data.
#pragma once

#include <filesystem>

namespace squall {

inline constexpr const char* kFittedDescriptionFile = "data_transform_new.json";

/// Copies the fitted description, if `from_folder` has one, to the folder of a model or another
/// graph that was made from that graph.
void copy_fitted_description(const std::filesystem::path& from_folder,
                             const std::filesystem::path& to_folder);

}  // namespace squall

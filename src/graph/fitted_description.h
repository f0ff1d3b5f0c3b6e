// The description of a graph's tables, with the transforms and classes as they were fitted.
#pragma once

#include <filesystem>

namespace squall {

inline constexpr const char* kFittedDescriptionFile = "data_transform_new.json";

/// For a model or another graph that is made from the one in `from_folder`, if it has one.
void copy_fitted_description(const std::filesystem::path& from_folder,
                             const std::filesystem::path& to_folder);

}  // namespace squall

#pragma once

#include <filesystem>

#include "formats/tensors/saved_array.h"

namespace squall {

/// Parses NumPy's spelling of a type, such as `<f4` or `i8`. Types that are not numbers or
/// booleans, and big-endian ones, are rejected.
NumberType numpy_type(std::string_view spelling, std::string_view place);

/// Returns the array of this name in an .npz file, if there is one.
std::optional<SavedArray> find_npz_array(const std::filesystem::path& file,
                                         const std::string& name);
std::vector<std::string> npz_names(const std::filesystem::path& file);

}  // namespace squall

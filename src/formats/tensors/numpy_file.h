#pragma once

#include <filesystem>

#include "formats/tensors/saved_array.h"

namespace squall {

/// From NumPy's spelling, such as `<f4` or `i8`. Other kinds and big-endian numbers are rejected.
NumberType numpy_type(std::string_view spelling, std::string_view place);

/// One array of an .npz file, if it has that name.
std::optional<SavedArray> find_npz_array(const std::filesystem::path& file,
                                         const std::string& name);
std::vector<std::string> npz_names(const std::filesystem::path& file);

}  // namespace squall

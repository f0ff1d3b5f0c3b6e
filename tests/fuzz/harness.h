// Each target defines `try_input`. Whatever the bytes, it must return or throw an InputError.
#pragma once

#include <sys/mman.h>

#include <algorithm>

#include "formats/files/files.h"
#include "formats/tensors/saved_array.h"

namespace squall {

void try_input(std::string_view bytes);

/// A file in memory that holds the bytes, until the next call.
inline std::filesystem::path as_file(std::string_view bytes) {
  static const std::string path = fmt::format("/proc/self/fd/{}", memfd_create("input", 0));
  OutputFile(path).write(bytes);
  return path;
}

/// A small file may stand for a huge array, by repeating one number, so only the start is read.
inline void read_numbers(const std::vector<SavedArray>& arrays) {
  for (size_t index = 0; index < std::min<size_t>(arrays.size(), 32); ++index) {
    NumberReader reader(arrays[index]);
    if (arrays[index].size_bytes() > 0) reader.next();
  }
}

}  // namespace squall

// NOLINTNEXTLINE(readability-identifier-naming, misc-definitions-in-headers)
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  try {
    squall::try_input({data, size});
  } catch (const squall::InputError&) {
    return 0;
  }
  return 0;
}

#pragma once

#include <string>
#include <vector>

namespace squall {

/// Runs the command in `arguments`, which exclude the program's name, and returns the exit status.
int run_cli(const std::vector<std::string>& arguments);

/// Has the process end before the destructors of the libraries that are loaded so far. libtorch's
/// take a quarter of a short command's time. Whatever is made after this call is still destroyed.
void skip_library_destructors();

}  // namespace squall

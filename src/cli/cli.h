#pragma once

#include <string>
#include <vector>

namespace squall {

/// Runs the command in `arguments`, which exclude the program's name, and returns the exit status.
int run_cli(const std::vector<std::string>& arguments);

}  // namespace squall

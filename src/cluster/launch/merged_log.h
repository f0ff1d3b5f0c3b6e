#pragma once

#include <string>

namespace squall {

/// Shows a line from a rank, prefixed with the rank's number. If the rank is Squall itself
/// (`ours`), its standard output is the job's result, and gets no prefix.
void show_output(int rank, bool is_error, const std::string& text, bool ours);

}  // namespace squall

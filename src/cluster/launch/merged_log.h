#pragma once

#include <string>

namespace squall {

/// Shows a line from a rank, after the rank's number. What one of `our` ranks prints on standard
/// output is the job's result, and stays bare.
void show_output(int rank, bool is_error, const std::string& text, bool ours);

}  // namespace squall

#include "cluster/launch/merged_log.h"

#include <cstdio>

#include "base/log.h"

namespace squall {

void show_output(int rank, bool is_error, const std::string& text, bool ours) {
  // A piece that ends in a carriage return is a progress bar, which the next piece draws over.
  const bool is_bar = text.ends_with('\r');
  const std::string line =
      is_bar || (ours && !is_error) ? text : fmt::format("[rank {}] {}", rank, text);
  if (is_error && !is_bar) return log_text(LogLevel::kError, line.substr(0, line.size() - 1));
  FILE* stream = is_error ? stderr : stdout;
  std::fwrite(line.data(), 1, line.size(), stream);
  std::fflush(stream);
}

}  // namespace squall

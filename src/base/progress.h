#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "base/stopwatch.h"

namespace indicators {
class ProgressBar;
}

namespace squall {

/// Reports the progress of long work. On a terminal it draws a bar. Elsewhere, such as in a batch
/// log, it logs a plain line every ten seconds.
class Progress {
 public:
  /// The work runs from `first` to `total`.
  Progress(std::string label, int64_t first, int64_t total, bool on_terminal);
  ~Progress();

  /// Shows `detail` and the time left.
  void update(int64_t done, const std::string& detail);

  /// Erases the bar, so that other output can follow. The next update draws it again.
  void clear();

 private:
  std::string label_;
  int64_t first_;
  int64_t total_;
  std::unique_ptr<indicators::ProgressBar> bar_;
  Stopwatch since_start_;
  Stopwatch since_shown_;
  bool drawn_ = false;
};

}  // namespace squall

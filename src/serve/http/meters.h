// What /metrics gives, in Prometheus's text format.
#pragma once

#include <array>
#include <atomic>
#include <map>
#include <mutex>
#include <string>

#include "serve/http/batcher.h"

namespace squall {

/// Any thread may call its functions.
class Meters {
 public:
  /// The `path` must be one of a fixed few, and never a caller's own text.
  void count_request(std::string_view path, int status, double seconds);
  void count_reload(bool has_succeeded);

  std::string text(const Batcher::Counts& batches) const;

  /// The requests that count against max_queue: from their headers until they have an answer.
  std::atomic<int64_t> in_progress = 0;

 private:
  static constexpr std::array kBounds = {0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01,
                                         0.025,  0.05,    0.1,    0.25,  1.0,    10.0};
  struct OfPath {
    std::map<int, int64_t> by_status;
    /// How many requests fell at or below each bound and above the one before, and then the rest.
    std::array<int64_t, kBounds.size() + 1> buckets{};
    double seconds = 0;
  };

  mutable std::mutex mutex_;
  std::map<std::string_view, OfPath> paths_;
  int64_t reloads_ = 0, failed_reloads_ = 0;
};

}  // namespace squall

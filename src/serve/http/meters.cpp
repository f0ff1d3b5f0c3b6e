#include "serve/http/meters.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>

namespace squall {
namespace {

std::string heading(std::string_view name, std::string_view type, std::string_view help) {
  return fmt::format("# HELP {0} {2}\n# TYPE {0} {1}\n", name, type, help);
}

std::string single(std::string_view name, std::string_view type, std::string_view help,
                   int64_t value) {
  return heading(name, type, help) + fmt::format("{} {}\n", name, value);
}

int64_t resident_bytes() {
  int64_t mapped = 0, resident = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident;
  return resident * sysconf(_SC_PAGESIZE);
}

}  // namespace

void Meters::count_request(std::string_view path, int status, double seconds) {
  const std::scoped_lock lock(mutex_);
  OfPath& own = paths_[path];
  ++own.by_status[status];
  ++own.buckets.at(std::ranges::lower_bound(kBounds, seconds) - kBounds.begin());
  own.seconds += seconds;
}

void Meters::count_reload(bool has_succeeded) {
  const std::scoped_lock lock(mutex_);
  ++(has_succeeded ? reloads_ : failed_reloads_);
}

std::string Meters::text(const Batcher::Counts& batches) const {
  const std::scoped_lock lock(mutex_);
  std::string text = heading("squall_requests_total", "counter", "Requests, by path and status.");
  for (const auto& [path, own] : paths_) {
    for (const auto& [status, count] : own.by_status)
      text += fmt::format("squall_requests_total{{path=\"{}\",status=\"{}\"}} {}\n", path, status,
                          count);
  }
  text +=
      heading("squall_request_seconds", "histogram", "From a request's headers to its response.");
  for (const auto& [path, own] : paths_) {
    int64_t count = 0;
    for (size_t i = 0; i < own.buckets.size(); ++i) {
      count += own.buckets.at(i);
      text += fmt::format("squall_request_seconds_bucket{{path=\"{}\",le=\"{}\"}} {}\n", path,
                          i < kBounds.size() ? fmt::to_string(kBounds.at(i)) : "+Inf", count);
    }
    text += fmt::format("squall_request_seconds_sum{{path=\"{}\"}} {}\n", path, own.seconds);
    text += fmt::format("squall_request_seconds_count{{path=\"{}\"}} {}\n", path, count);
  }
  return text +
         single("squall_requests_in_progress", "gauge", "Requests that count against max_queue.",
                in_progress) +
         single("squall_batches_total", "counter", "Batches that the model has taken.",
                batches.batches) +
         single("squall_batched_requests_total", "counter", "Requests in those batches.",
                batches.queries) +
         single("squall_queue_length", "gauge", "Requests that wait for the model.",
                batches.waiting) +
         single("squall_generation", "gauge", "The number of the model in use, from 1.",
                batches.generation) +
         single("squall_reloads_total", "counter", "Reloads that succeeded.", reloads_) +
         single("squall_failed_reloads_total", "counter", "Reloads that failed.", failed_reloads_) +
         single("process_resident_memory_bytes", "gauge", "Resident memory, with mapped files.",
                resident_bytes());
}

}  // namespace squall

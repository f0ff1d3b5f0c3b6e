#include "simulated_counts.h"

#include <unistd.h>

#include <cstdlib>
#include <ctime>
#include <filesystem>
#include <fstream>

#include "base/error.h"

namespace squall::simulation {
namespace {

thread_local int depth = 0;
std::atomic<int64_t> device_nanoseconds = 0;

const char* counts_folder() { return std::getenv("SIMULATED_DEVICE_COUNTS"); }

int64_t nanoseconds(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

/// Of the two readings of the clock around some work, as much as one takes lies outside them.
int64_t nanoseconds_of_reading() {
  static const int64_t cost = [] {
    constexpr int kReadings = 1000;
    const int64_t start = nanoseconds(CLOCK_THREAD_CPUTIME_ID);
    for (int i = 1; i < kReadings; ++i) nanoseconds(CLOCK_THREAD_CPUTIME_ID);
    return (nanoseconds(CLOCK_THREAD_CPUTIME_ID) - start) / kReadings;
  }();
  return cost;
}

void write_counts(const std::filesystem::path& folder, int device) {
  const double seconds = host_cpu_seconds();
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  std::ofstream file(folder / fmt::format("{}.json", getpid()));
  file << fmt::format(R"({{"device": {}, "cpu_seconds": {:.6f})", device, seconds);
  for (const auto& [name, count] : {std::pair{"launches", &counts.launches},
                                    {"calls", &counts.calls},
                                    {"copies", &counts.copies},
                                    {"bytes_to_device", &counts.bytes_to_device},
                                    {"bytes_to_host", &counts.bytes_to_host},
                                    {"ring_bytes", &counts.ring_bytes},
                                    {"main_waits", &counts.main_waits},
                                    {"main_stalls", &counts.main_stalls},
                                    {"other_waits", &counts.other_waits},
                                    {"other_stalls", &counts.other_stalls}}) {
    file << fmt::format(R"(, "{}": {})", name, count->load());
  }
  if (!(file << "}\n").flush())
    fmt::print(stderr, "error: simulated device: cannot write counts in {}\n", folder.string());
}

}  // namespace

DeviceWork::DeviceWork() {
  if (depth++ == 0 && counts_folder() != nullptr)
    start_nanoseconds_ = nanoseconds(CLOCK_THREAD_CPUTIME_ID) - nanoseconds_of_reading();
}

DeviceWork::~DeviceWork() {
  if (--depth == 0 && counts_folder() != nullptr)
    device_nanoseconds += nanoseconds(CLOCK_THREAD_CPUTIME_ID) - start_nanoseconds_;
}

bool DeviceWork::is_under_way() { return depth > 0; }

double host_cpu_seconds() {
  return static_cast<double>(nanoseconds(CLOCK_PROCESS_CPUTIME_ID) - device_nanoseconds) * 1e-9;
}

void write_counts_at_exit(int (*device)()) {
  static int (*const own_device)() = device;
  std::atexit([] {
    if (const char* folder = counts_folder()) write_counts(folder, own_device());
  });
}

}  // namespace squall::simulation

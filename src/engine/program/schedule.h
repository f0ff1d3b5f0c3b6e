// Puts jobs into as few launches as their order allows, and their buffers into one arena.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace squall {

/// Jobs that `kShare` a buffer write different parts of it, or write atomically, so they may run
/// together.
enum class Touch : uint8_t { kRead, kWrite, kShare };

/// The family of a job that the host carries out. Such jobs keep their order, and run alone.
inline constexpr int kHostFamily = -1;

/// Jobs, numbered in the order in which they were added, and which must follow which. Any schedule
/// that it gives computes what running them in that order would.
class JobOrder {
 public:
  /// Starts the next job.
  void add(int family);
  /// Records that the latest job touches a buffer.
  void touch(int buffer, Touch how);
  /// The latest job has an effect that is wanted. Others run only if such a job needs them.
  void keep() { jobs_.back().is_kept = true; }

  /// The jobs of each launch, which are all of one family.
  std::vector<std::vector<int>> launches() const;

  int family(int job) const { return jobs_[job].family; }
  std::span<const int> buffers(int job) const { return jobs_[job].buffers; }

 private:
  struct Job {
    int family;
    bool is_kept = false;
    /// The jobs whose results it takes, and those that it only must not overtake.
    std::vector<int> needs, follows;
    std::vector<int> buffers;
  };

  struct History {
    std::vector<int> writers, readers;
    bool is_shared = false;
    /// What the writers that share it came after.
    std::vector<int> earlier_writers, earlier_readers;
  };

  std::vector<bool> find_needed() const;

  std::vector<Job> jobs_;
  std::vector<History> histories_;
  int last_host_job_ = -1;
};

/// A buffer is in use from its `first` launch to its `last`.
struct Lifetime {
  int64_t bytes;
  int first, last;
};

struct ArenaLayout {
  std::vector<int64_t> offsets;
  int64_t bytes = 0;
};

/// Buffers overlap only if their lifetimes do not.
ArenaLayout lay_out(std::span<const Lifetime> buffers);

}  // namespace squall

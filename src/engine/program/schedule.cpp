// List scheduling: the ready job with the longest chain of work behind it picks the family of the
// next launch, and every ready job of that family goes along. Work that is in no hurry, such as a
// weight's gradient, so rides on launches that are needed anyway.
#include "engine/program/schedule.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "base/parallel.h"

namespace squall {
namespace {

void append(std::vector<int>& list, const std::vector<int>& more, int except) {
  std::ranges::copy_if(more, std::back_inserter(list), [&](int job) { return job != except; });
}

/// The free stretches of an arena that grows at its end.
class FreeSpace {
 public:
  /// Takes the smallest stretch that is large enough.
  int64_t take(int64_t bytes) {
    auto best = gaps_.end();
    for (auto gap = gaps_.begin(); gap != gaps_.end(); ++gap) {
      if (gap->second >= bytes && (best == gaps_.end() || gap->second < best->second)) best = gap;
    }
    if (best == gaps_.end()) {
      const bool ends_free =
          !gaps_.empty() && gaps_.rbegin()->first + gaps_.rbegin()->second == end;
      const int64_t start = ends_free ? gaps_.extract(std::prev(gaps_.end())).key() : end;
      end = start + bytes;
      return start;
    }
    const auto [start, size] = *best;
    gaps_.erase(best);
    if (size > bytes) gaps_[start + bytes] = size - bytes;
    return start;
  }

  void give_back(int64_t start, int64_t bytes) {
    if (const auto next = gaps_.extract(start + bytes)) bytes += next.mapped();
    const auto after = gaps_.lower_bound(start);
    if (after != gaps_.begin() && std::prev(after)->first + std::prev(after)->second == start) {
      std::prev(after)->second += bytes;
    } else {
      gaps_[start] = bytes;
    }
  }

  int64_t end = 0;

 private:
  std::map<int64_t, int64_t> gaps_;
};

}  // namespace

void JobOrder::add(int family) {
  jobs_.push_back({family, family == kHostFamily});
  if (family != kHostFamily) return;
  if (last_host_job_ >= 0) jobs_.back().follows.push_back(last_host_job_);
  last_host_job_ = static_cast<int>(jobs_.size()) - 1;
}

void JobOrder::touch(int buffer, Touch how) {
  if (std::ssize(histories_) <= buffer) histories_.resize(buffer + 1);
  History& history = histories_[buffer];
  const int index = static_cast<int>(jobs_.size()) - 1;
  Job& job = jobs_.back();
  job.buffers.push_back(buffer);
  if (how == Touch::kRead) {
    append(job.needs, history.writers, index);
    history.readers.push_back(index);
    return;
  }
  if (how == Touch::kWrite || !history.is_shared || !history.readers.empty()) {
    history.earlier_writers = std::exchange(history.writers, {});
    history.earlier_readers = std::exchange(history.readers, {});
    history.is_shared = how == Touch::kShare;
  }
  append(job.needs, history.earlier_writers, index);
  append(job.follows, history.earlier_readers, index);
  history.writers.push_back(index);
}

std::vector<bool> JobOrder::find_needed() const {
  std::vector<bool> needed(jobs_.size());
  for (auto job = std::ssize(jobs_) - 1; job >= 0; --job) {
    if (!needed[job] && !jobs_[job].is_kept) continue;
    needed[job] = true;
    for (const int earlier : jobs_[job].needs) needed[earlier] = true;
  }
  return needed;
}

std::vector<std::vector<int>> JobOrder::launches() const {
  const std::vector<bool> needed = find_needed();
  std::vector<std::vector<int>> followers(jobs_.size());
  std::vector<int> awaited(jobs_.size()), chain(jobs_.size()), ready;
  for (int job = static_cast<int>(jobs_.size()) - 1; job >= 0; --job) {
    if (!needed[job]) continue;
    for (const std::vector<int>* list : {&jobs_[job].needs, &jobs_[job].follows}) {
      for (const int earlier : *list) {
        if (!needed[earlier]) continue;
        followers[earlier].push_back(job);
        ++awaited[job];
        chain[earlier] = std::max(chain[earlier], chain[job] + 1);
      }
    }
    if (awaited[job] == 0) ready.push_back(job);
  }
  std::vector<std::vector<int>> all;
  while (!ready.empty()) {
    const int chosen = family(std::ranges::max(ready, {}, [&](int job) { return chain[job]; }));
    const auto taken =
        std::ranges::stable_partition(ready, [&](int job) { return family(job) != chosen; });
    all.emplace_back(taken.begin(), taken.end());
    ready.erase(taken.begin(), taken.end());
    for (const int job : all.back()) {
      for (const int follower : followers[job]) {
        if (--awaited[follower] == 0) ready.push_back(follower);
      }
    }
  }
  return all;
}

ArenaLayout lay_out(std::span<const Lifetime> buffers) {
  constexpr int64_t kAlignment = 128;
  const auto size_of = [&](size_t i) {
    return divide_up(buffers[i].bytes, kAlignment) * kAlignment;
  };
  std::vector<size_t> starting(buffers.size());
  std::iota(starting.begin(), starting.end(), 0);
  std::erase_if(starting, [&](size_t i) { return buffers[i].bytes == 0; });
  std::vector<size_t> ending = starting;
  std::ranges::stable_sort(
      starting, {}, [&](size_t i) { return std::pair(buffers[i].first, -buffers[i].bytes); });
  std::ranges::stable_sort(ending, {}, [&](size_t i) { return buffers[i].last; });
  ArenaLayout layout{std::vector<int64_t>(buffers.size())};
  FreeSpace space;
  for (auto ended = ending.begin(); const size_t i : starting) {
    for (; buffers[*ended].last < buffers[i].first; ++ended)
      space.give_back(layout.offsets[*ended], size_of(*ended));
    layout.offsets[i] = space.take(size_of(i));
  }
  layout.bytes = space.end;
  return layout;
}

}  // namespace squall

// The external sort that sorter.h describes. Each bucket covers one range of keys and has a block
// in memory, which is appended to the bucket's spool whenever it fills. Draining sorts the next few
// buckets on other threads, but passes them to the caller in order and on the caller's thread.
// Records with equal keys keep their order at every step, so the result depends neither on the
// memory limit nor on the threads.
#include "construct/spill/sorter.h"

#include <bit>
#include <deque>
#include <future>
#include <numeric>

#include "base/parallel.h"

namespace squall {
namespace {

// A bucket of this size is sorted within a core's cache.
constexpr int64_t kBestBucketBytes = 1 << 20;
constexpr int64_t kMostBuckets = 1 << 12, kFewestBuckets = 16;
constexpr int64_t kLeastBlockBytes = 32 << 10, kMostBlockBytes = 128 << 10;
constexpr int kMostThreads = 8;

uint64_t key_at(const std::byte* record, RecordShape shape) {
  uint32_t narrow = 0;
  uint64_t wide = 0;
  shape.key_bytes == 4 ? std::memcpy(&narrow, record, 4) : std::memcpy(&wide, record, 8);
  return wide | narrow;
}

/// Sorts one bucket in memory, stably. `Bytes` is the size of a record, so that the compiler can
/// inline the copies, or 0 to take the size from `shape` at run time.
template <int64_t Bytes>
void sort_records(std::span<const std::byte> from, RecordShape shape, std::byte* to) {
  const int64_t size = Bytes > 0 ? Bytes : shape.record_bytes;
  const int64_t count = std::ssize(from) / size;
  const auto key = [&](int64_t index) { return key_at(&from[index * size], shape); };
  uint64_t least = UINT64_MAX, greatest = 0;
  for (int64_t i = 0; i < count; ++i) {
    least = std::min(least, key(i));
    greatest = std::max(greatest, key(i));
  }
  if (std::cmp_less(greatest - least, 4 * count)) {
    Buffer<uint32_t> places(greatest - least + 2, 0);
    for (int64_t i = 0; i < count; ++i) ++places[key(i) - least + 1];
    std::partial_sum(places.begin(), places.end(), places.begin());
    for (int64_t i = 0; i < count; ++i) {
      std::memcpy(to + places[key(i) - least]++ * size, &from[i * size], size);
    }
    return;
  }
  std::vector<std::pair<uint64_t, int64_t>> order(count);
  for (int64_t i = 0; i < count; ++i) order[i] = {key(i), i};
  std::ranges::sort(order);
  for (int64_t i = 0; i < count; ++i) {
    std::memcpy(to + i * size, &from[order[i].second * size], size);
  }
}

Buffer<std::byte> read_sorted(const Spool& spool, RecordShape shape) {
  Buffer<std::byte> records(spool.size_bytes()), sorted(spool.size_bytes());
  spool.read_at(0, records);
  const auto sort = shape.record_bytes == 8    ? sort_records<8>
                    : shape.record_bytes == 12 ? sort_records<12>
                    : shape.record_bytes == 16 ? sort_records<16>
                                               : sort_records<0>;
  sort(records, shape, sorted.data());
  return sorted;
}

}  // namespace

Sorter::Sorter(Workspace& workspace, RecordShape shape, KeyRange keys, int64_t expected_count)
    : workspace_(workspace), shape_(shape), keys_(keys) {
  const int64_t expected_bytes = expected_count * shape.record_bytes;
  const int64_t affordable =
      workspace.buffer_bytes() / std::max(kLeastBlockBytes, shape.record_bytes);
  const int64_t most = std::max(
      kFewestBuckets, std::min({expected_bytes / kBestBucketBytes, affordable, kMostBuckets}));
  while (std::cmp_greater_equal((keys.greatest - keys.least) >> shift_, most)) ++shift_;
  const auto count = static_cast<int64_t>((keys.greatest - keys.least) >> shift_) + 1;
  // A block holds an odd number of records. If its size were a large power of two, the blocks of
  // all the buckets would start in the same set of the cache and evict one another.
  block_bytes_ =
      (std::min(kMostBlockBytes, workspace.buffer_bytes() / count) / shape.record_bytes | 1) *
      shape.record_bytes;
  blocks_ = Mapping::zeroed(count * block_bytes_);
  const auto file = std::make_shared<PieceFile>(workspace.folder());
  for (int64_t bucket = 0; bucket < count; ++bucket) {
    std::byte* block = blocks_.bytes().data() + bucket * block_bytes_;
    buckets_.push_back({block, block + block_bytes_});
    spools_.emplace_back(workspace, file);
  }
}

void Sorter::spill(Bucket& bucket) {
  std::byte* block = bucket.end - block_bytes_;
  spools_[&bucket - buckets_.data()].append({block, bucket.next});
  bucket.next = block;
}

void Sorter::drain(const Visit& visit) {
  for (Bucket& bucket : buckets_) spill(bucket);
  blocks_ = Mapping();
  // Sorting a bucket takes two copies of its records and up to 16 more bytes for each, and `ahead +
  // 1` buckets may be in memory at once.
  const int ahead = std::min(loop_threads(), kMostThreads);
  const int64_t most_records = std::min<int64_t>(
      INT32_MAX, workspace_.buffer_bytes() / (ahead + 1) / (2 * shape_.record_bytes + 16));
  const std::vector<Spool> spools = std::move(spools_);
  std::deque<std::future<Buffer<std::byte>>> sorting;
  const auto pass_on_all_but = [&](size_t kept) {
    for (; sorting.size() > kept; sorting.pop_front()) visit(sorting.front().get());
  };
  for (const Spool& spool : spools) {
    if (spool.size_bytes() / shape_.record_bytes > most_records) {
      pass_on_all_but(0);
      drain_large(spool, visit);
    } else if (spool.size_bytes() > 0) {
      const bool worth_a_thread = spool.size_bytes() > kLeastBlockBytes;
      sorting.push_back(std::async(worth_a_thread ? std::launch::async : std::launch::deferred,
                                   read_sorted, std::cref(spool), shape_));
      pass_on_all_but(ahead);
    }
  }
  pass_on_all_but(0);
}

void Sorter::drain_large(const Spool& spool, const Visit& visit) {
  const int64_t size = shape_.record_bytes;
  const auto for_each_record = [&](const auto& take) {
    spool.for_batches(size, [&](std::span<const std::byte> records) {
      for (size_t at = 0; at < records.size(); at += size) {
        take(key_at(&records[at], shape_), &records[at]);
      }
    });
  };
  KeyRange keys{UINT64_MAX, 0};
  for_each_record([&](uint64_t key, const std::byte* /*record*/) {
    keys = {std::min(keys.least, key), std::max(keys.greatest, key)};
  });
  if (keys.least == keys.greatest) return spool.for_batches(size, visit);
  Sorter finer(workspace_, shape_, keys, spool.size_bytes() / size);
  for_each_record(
      [&](uint64_t key, const std::byte* record) { std::memcpy(finer.place(key), record, size); });
  finer.drain(visit);
}

}  // namespace squall

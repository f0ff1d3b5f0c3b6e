// A stable external sort by distribution. Records go to buckets on disk by the high bits of their
// keys. A bucket that fits in memory is then sorted there, by counting if its keys are dense. One
// that does not fit is distributed again over its own range of keys, or passed on as it is if it
// has one key. So most records are written once and read once, and skew costs time but never
// memory.
#pragma once

#include <cstring>
#include <functional>
#include <utility>

#include "construct/spill/spool.h"

namespace squall {

/// A record starts with its key, an unsigned number of 4 or 8 bytes.
struct RecordShape {
  int64_t record_bytes;
  int64_t key_bytes;
};

class Sorter {
 public:
  using Visit = std::function<void(std::span<const std::byte>)>;

  /// Keys run from 0 to `greatest_key`. `expected_count` only tunes the buckets.
  Sorter(Workspace& workspace, RecordShape shape, uint64_t greatest_key, int64_t expected_count)
      : Sorter(workspace, shape, {0, greatest_key}, expected_count) {}

  /// Returns the memory for a new record with this key. The caller must write the whole record
  /// there, key included, before the next call.
  std::byte* place(uint64_t key) {
    Bucket& bucket = buckets_[(key - keys_.least) >> shift_];
    if (bucket.next == bucket.end) [[unlikely]] {
      spill(bucket);
    }
    return std::exchange(bucket.next, bucket.next + shape_.record_bytes);
  }

  /// Calls `visit` with batches of all the records, in order. It may be called once.
  void drain(const Visit& visit);

 private:
  struct KeyRange {
    uint64_t least, greatest;
  };
  struct Bucket {
    std::byte* next;
    std::byte* end;
  };

  Sorter(Workspace& workspace, RecordShape shape, KeyRange keys, int64_t expected_count);
  void spill(Bucket& bucket);
  void drain_large(const Spool& spool, const Visit& visit);

  Workspace& workspace_;
  RecordShape shape_;
  KeyRange keys_;
  int shift_ = 0;
  int64_t block_bytes_ = 0;
  Mapping blocks_;
  std::vector<Bucket> buckets_;
  std::vector<Spool> spools_;
};

/// Sorts records of a fixed type, whose first member must be named `key`.
template <typename Record>
class RecordSorter {
 public:
  RecordSorter(Workspace& workspace, uint64_t greatest_key, int64_t expected_count)
      : sorter_(workspace, {sizeof(Record), sizeof(Record::key)}, greatest_key, expected_count) {}

  void add(const Record& record) { std::memcpy(sorter_.place(record.key), &record, sizeof record); }

  /// Calls `visit` with a span of records for each batch.
  template <typename Visit>
  void drain(const Visit& visit) {
    sorter_.drain([&](std::span<const std::byte> bytes) {
      visit(
          std::span(reinterpret_cast<const Record*>(bytes.data()), bytes.size() / sizeof(Record)));
    });
  }

 private:
  Sorter sorter_;
};

/// Sorts rows of bytes whose size is known only at run time.
class RowSorter {
 public:
  RowSorter(Workspace& workspace, int64_t row_bytes, uint64_t greatest_key, int64_t expected_count)
      : row_bytes_(row_bytes),
        sorter_(workspace, {kKeyBytes + row_bytes, kKeyBytes}, greatest_key, expected_count) {}

  void add(uint64_t key, std::span<const std::byte> row) {
    std::byte* place = sorter_.place(key);
    std::memcpy(place, &key, kKeyBytes);
    std::memcpy(place + kKeyBytes, row.data(), row_bytes_);
  }

  /// Calls `visit(key, row)` for each row, in the order of the keys. The rows are not aligned.
  template <typename Visit>
  void drain(const Visit& visit) {
    sorter_.drain([&](std::span<const std::byte> bytes) {
      for (; !bytes.empty(); bytes = bytes.subspan(kKeyBytes + row_bytes_)) {
        uint64_t key = 0;
        std::memcpy(&key, bytes.data(), kKeyBytes);
        visit(key, bytes.subspan(kKeyBytes, row_bytes_));
      }
    });
  }

 private:
  static constexpr int64_t kKeyBytes = 8;
  int64_t row_bytes_;
  Sorter sorter_;
};

}  // namespace squall

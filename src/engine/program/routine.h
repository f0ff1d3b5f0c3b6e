#pragma once

#include "engine/program/tape.h"

namespace squall {

/// A program that is built when it is first needed, and again whenever a batch outgrows it. Its
/// results do not depend on how much room it was built with.
class Routine {
 public:
  /// Adds the jobs. The feeds that it adds read whichever batch is current.
  using Build = std::function<void(Tape&, Feeds&)>;

  Routine(const Device& device, bool learns, Build build)
      : device_(device), learns_(learns), build_(std::move(build)) {}

  /// The device memory that it takes for the current batch. This allocates none.
  int64_t bytes();
  /// Queues the current batch. It is collective if the program reaches peers.
  void run();
  /// Frees its memory until it is next run. What it has queued is still done.
  void release() { built_.reset(); }

  /// Kept memory of the program that last ran.
  at::Tensor bytes_of(Region region) const;
  at::Tensor rows_of(const Value& kept, int64_t count) const;
  /// Waits for the first `count` values of some.
  template <typename T>
  std::vector<T> read(Region region, int64_t count) const {
    std::vector<T> values(count);
    download(region, std::as_writable_bytes(std::span(values)));
    return values;
  }

 private:
  struct Built {
    Built(const Device& device, bool learns, std::vector<int64_t>& rooms, bool is_outgrown)
        : program(device), tape(program, learns), feeds(program, rooms, is_outgrown) {}

    Program program;
    Tape tape;
    Feeds feeds;
    int64_t bytes = 0;
    bool is_loaded = false;
  };

  void build();
  void download(Region region, std::span<std::byte> to) const;

  const Device& device_;
  bool learns_;
  Build build_;
  std::vector<int64_t> rooms_;
  std::unique_ptr<Built> built_;
};

}  // namespace squall

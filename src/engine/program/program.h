// A program is all that a device does for one batch, worked out once and run again and again.
//
// No size that depends on the batch is known to the host. Each is a count on the device, with a
// bound for which the buffers are made. So the launches never change, they can be replayed as a
// recording, and the host never waits to learn a size.
#pragma once

#include <functional>
#include <map>
#include <memory>

#include "base/parallel.h"
#include "engine/device/device.h"
#include "engine/program/schedule.h"
#include "engine/simt/launch.h"

namespace at {
class Tensor;
}

namespace squall {

/// Part of one of a program's buffers. Its address is not known until the program is loaded.
struct Region {
  int buffer = -1;
  int64_t offset = 0, bytes = 0;

  explicit operator bool() const { return buffer >= 0; }
  bool operator==(const Region&) const = default;

  template <typename T = int32_t>
  Region part(int64_t first, int64_t count) const {
    return {buffer, offset + first * int64_t{sizeof(T)}, count * int64_t{sizeof(T)}};
  }
  Region from_byte(int64_t first) const { return {buffer, offset + first, bytes - first}; }
};

/// A number of rows or items. It is `stored` on the device, or else it is the bound itself.
struct Extent {
  int64_t bound = 0;
  Region stored;

  bool operator==(const Extent&) const = default;
};

/// Gives a job its addresses, and so learns what the job touches. An absent region gives null.
class Access {
 public:
  virtual ~Access() = default;

  template <typename T = int32_t>
  simt::DeviceArray<T> array(Region region, Touch how) {
    if (!region) return {};
    return {reinterpret_cast<T*>(locate(region, how)), region.bytes / int64_t{sizeof(T)}};
  }
  template <typename T = int32_t>
  simt::DeviceArray<const T> read(Region region) {
    return array<const T>(region, Touch::kRead);
  }
  template <typename T = int32_t>
  simt::DeviceArray<T> write(Region region) {
    return array<T>(region, Touch::kWrite);
  }
  template <typename T = int32_t>
  simt::DeviceArray<T> share(Region region) {
    return array<T>(region, Touch::kShare);
  }
  simt::Count count(const Extent& extent) {
    return {read(extent.stored), static_cast<int32_t>(extent.bound)};
  }

  /// Keeps a copy of the values on the device, beside the job.
  template <typename T>
  simt::DeviceArray<const T> list(const std::vector<T>& values) {
    if (values.empty()) return {};
    return {reinterpret_cast<const T*>(store(std::as_bytes(std::span(values)))),
            std::ssize(values)};
  }

  virtual std::byte* locate(Region region, Touch how) = 0;
  virtual const std::byte* store(std::span<const std::byte> bytes) = 0;
};

/// How many blocks a job needs, if it gives each item a thread or a warp.
inline int64_t blocks_for_threads(int64_t items) { return divide_up(items, simt::kBlockThreads); }
inline int64_t blocks_for_warps(int64_t items) { return divide_up(items, simt::kBlockWarps); }

class Program {
 public:
  explicit Program(const Device& device);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program();

  /// Memory for the jobs that touch it. Before the first and after the last it serves others.
  template <typename T = int32_t>
  Region allocate(int64_t count) {
    return add_buffer(count * int64_t{sizeof(T)}, Role::kScratch);
  }
  /// Memory that the host may write before a run, or read after it.
  template <typename T = int32_t>
  Region keep(int64_t count) {
    return add_buffer(count * int64_t{sizeof(T)}, Role::kKept);
  }
  /// A further part of the one buffer that `inputs` gives, which takes one copy to fill.
  Region add_input(int64_t bytes);
  Region inputs() const;
  /// A whole, contiguous tensor, which must outlive the program. One that is empty is absent.
  Region outside(const at::Tensor& tensor);
  /// A count that some job will store.
  Extent counted(int64_t bound) { return {limited(bound), allocate(1)}; }
  /// Notes a number of items that kernels will count in 32 bits.
  int64_t limited(int64_t items);

  /// `make(Access&)` gives one of the jobs of engine/simt. It is called more than once. A job is
  /// dropped unless it writes kept or outside memory, or a job that is not dropped needs it.
  template <typename Make>
  void add(int64_t blocks, Make make) {
    using Job = std::invoke_result_t<Make, Access&>;
    constexpr auto kPlace = place_of<Job>(simt::Families());
    static_assert(kPlace.first >= 0 && std::is_trivially_copyable_v<Job>);
    add_job({kPlace.first, kPlace.second, blocks, [make = std::move(make)](Access& access) {
               const Job job = make(access);
               access.store(std::as_bytes(std::span(&job, 1)));
             }});
  }

  /// What the host does between two launches, such as starting an exchange. Actions keep their
  /// order, so all ranks that add the same ones stay in step.
  using Action = std::function<void()>;
  void add_action(std::function<Action(Access&)> make);

  /// Ends the building. Returns the bytes of device memory that `load` will take, or the largest
  /// number if some bound is too large to count to.
  int64_t plan();
  void load();
  /// Queues all the work.
  void run() const;

  const Device& device() const { return device_; }
  /// Of a loaded program. The tensor has the region's bytes, and does not own them.
  at::Tensor bytes_of(Region region) const;

 private:
  enum class Role : uint8_t { kScratch, kKept, kOutside };
  struct Memory {
    int64_t bytes;
    Role role;
    std::byte* address = nullptr;
  };
  struct Job {
    int family, kind;
    int64_t blocks;
    std::function<void(Access&)> store;
    std::function<Action(Access&)> act;
  };
  class Recorder;
  class Binder;
  struct Loaded;

  template <typename Job, typename... Families>
  static constexpr std::pair<int, int> place_of(std::tuple<Families...> /*families*/) {
    const std::array kinds = {Families::template kind_of<Job>()...};
    const auto found = std::ranges::max_element(kinds);
    return {*found < 0 ? -1 : static_cast<int>(found - kinds.begin()), *found};
  }

  Region add_buffer(int64_t bytes, Role role);
  void add_job(Job job);
  simt::Launch bind(std::span<const int> jobs, Binder& binder) const;

  const Device& device_;
  std::vector<Memory> buffers_;
  std::map<const void*, Region> outside_;
  std::vector<Job> jobs_;
  JobOrder order_;
  bool is_too_large_ = false;
  std::vector<std::vector<int>> launches_;
  ArenaLayout layout_;
  int64_t job_bytes_ = 0;
  std::unique_ptr<Loaded> loaded_;
};

/// Device memory as a tensor of bytes that does not own them.
at::Tensor device_bytes(const Device& device, const void* address, int64_t bytes);

}  // namespace squall

// Runs a kernel's own source, one thread at a time, by defining what engine/simt/platform.h
// declares. A fault ends the process with a message that names the job.
#pragma once

#include <array>
#include <bit>
#include <string_view>
#include <typeinfo>

#include "engine/simt/launch.h"
#include "simulation.h"

namespace squall::simulation {

/// What this thread of the host is running.
struct Running {
  const std::type_info *family = nullptr, *job = nullptr;
  int block = 0, thread = 0;
};

inline constinit thread_local Running running;

[[noreturn]] void fault(std::string_view what);
[[noreturn]] void bad_access(const void* data, int64_t size, int64_t index, size_t alignment);

/// The order of one launch. SIMULATED_DEVICE_ORDER may be `forwards` or `backwards`. Without it,
/// the order changes from launch to launch, in the same way in every run.
struct Order {
  bool last_block_first;
  /// The thread whose turn is i is `i ^ thread_mask`.
  int thread_mask;

  static Order next();
};

/// Runs `body(context, thread)` for all the threads of a block, which may meet. Each warp goes as
/// far as it can before the next one moves, so that a missing barrier does the most harm.
void run_on_fibres(void (*body)(void*, int), void* context, int thread_mask);

/// A meeting of the warp.
uint64_t bits_of_lane(uint64_t own, int lane);

template <typename Shared, typename... Jobs>
void run_family(simt::Family<Shared, Jobs...> family, const simt::Launch& launch) {
  using Family = decltype(family);
  static constexpr std::array kJobs = {&typeid(Jobs)...};
  struct Block {
    simt::Launch launch;
    int index;
    Shared shared;
  } block{launch};
  const Order order = Order::next();
  for (int turn = 0; turn < launch.blocks.size; ++turn) {
    block.index = order.last_block_first ? launch.blocks.size - 1 - turn : turn;
    running = {&typeid(Family), nullptr, block.index};
    const simt::Assignment own = launch.blocks[block.index];
    if (own.kind < 0 || own.kind >= std::ssize(kJobs)) fault("the family has no job of this kind");
    running.job = kJobs[own.kind];
    if (own.block < 0 || own.block >= own.blocks) fault("the job has no such block");
    if constexpr (std::is_same_v<Shared, simt::Alone>) {
      for (int i = 0; i < simt::kBlockThreads; ++i) {
        running.thread = i ^ order.thread_mask;
        Family::run(launch, block.index, i ^ order.thread_mask, block.shared);
      }
    } else {
      std::memset(static_cast<void*>(&block.shared), kGarbage, sizeof block.shared);
      const auto body = [](void* context, int thread) {
        Block& it = *static_cast<Block*>(context);
        Family::run(it.launch, it.index, thread, it.shared);
      };
      run_on_fibres(body, &block, order.thread_mask);
    }
  }
  running = {};
}

}  // namespace squall::simulation

namespace squall::simt {

template <typename T>
[[gnu::always_inline]] inline T& element(T* data, int64_t size, int64_t index) {
  constexpr uintptr_t kMustBeClear = uintptr_t{0xff} << 56 | (alignof(T) - 1);
  const uintptr_t address = reinterpret_cast<uintptr_t>(data) ^ simulation::kDeviceMark;
  if ((address & kMustBeClear) != 0 || index < 0 || index >= size) [[unlikely]]
    simulation::bad_access(data, size, index, alignof(T));
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the address is what has been changed.
  return reinterpret_cast<T*>(address)[index];
}

template <typename T>
T value_of_lane(T own, int lane) {
  using Bits = std::conditional_t<sizeof(T) == sizeof(uint64_t), uint64_t, uint32_t>;
  return std::bit_cast<T>(
      static_cast<Bits>(simulation::bits_of_lane(std::bit_cast<Bits>(own), lane)));
}

}  // namespace squall::simt

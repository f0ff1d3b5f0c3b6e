// The threads of a block take turns on fibres. A thread runs until it stops, at a meeting or at its
// end. All the lanes of a warp must stop for the same reason, and so must all the warps of a block,
// unless the meeting is only the warp's. A thread that ends hands its fibre to the next one, so a
// block without work costs no switches.
#include "simulated_threads.h"

#include <cxxabi.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <atomic>
#include <memory>
#include <utility>
#include <vector>

#include "base/text.h"

namespace squall::simulation {
namespace {

using simt::kBlockThreads;
using simt::kWarpThreads;

std::string name_of(const std::type_info* type) {
  if (type == nullptr) return "unknown";
  char* whole = abi::__cxa_demangle(type->name(), nullptr, nullptr, nullptr);
  std::string name = whole;
  free(whole);
  for (const std::string_view scope : {"squall::", "simt::", "(anonymous namespace)::"}) {
    for (size_t at = 0; (at = name.find(scope)) != std::string::npos;) name.erase(at, scope.size());
  }
  return name;
}

/// Where a fibre goes on. The compiler's own jumps are used, since the library's refuse to change
/// stacks in a fortified build, and `swapcontext` makes a system call.
using Fibre = std::array<void*, 5>;

[[gnu::noinline, gnu::no_sanitize_address]] void jump(Fibre& to) {
  __builtin_longjmp(to.data(), 1);
}

[[gnu::noinline, gnu::no_sanitize_address]] void switch_fibre(Fibre& from, Fibre& to) {
  // If GCC could see what is called, it would let our callers keep values in scratch registers.
  void (*const volatile unseen)(Fibre&) = jump;
  if (__builtin_setjmp(from.data()) == 0) unseen(to);
}

enum class Stop : uint8_t { kEnd, kBarrier, kShuffle, kBallot };

constexpr std::array kStopNames = {"its end", "sync_block", "value_of_lane", "ballot"};

class Block {
 public:
  using Lanes = std::array<uint64_t, kWarpThreads>;

  /// The block that is running on this thread of the host.
  static inline constinit thread_local Block* active = nullptr;

  Block()
      : stacks_(static_cast<char*>(mmap(nullptr, kBlockThreads * kStackBytes, PROT_NONE,
                                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0))) {
    ensure(stacks_ != MAP_FAILED, "there is room for the fibres' stacks");
    active = this;
    for (int i = 0; i < kBlockThreads; ++i) start_fibre(i);
    active = nullptr;
  }
  Block(const Block&) = delete;
  ~Block() { munmap(stacks_, kBlockThreads * kStackBytes); }

  void run(void (*body)(void*, int), void* context, int thread_mask) {
    body_ = body;
    context_ = context;
    thread_mask_ = thread_mask;
    turn_ = 0;
    running.thread = thread_mask;
    active = this;
    current_ = take_idle();
    switch_fibre(home_, *current_);
    active = nullptr;
  }

  /// Returns what all the lanes brought. That lasts until this thread's next meeting.
  const Lanes& meet_warp(Stop why, uint64_t own) {
    Lanes& lanes = brought_[round_];
    lanes[running.thread % kWarpThreads] = own;
    stop(why);
    return lanes;
  }

  void stop(Stop why) {
    Fibre* const own = current_;
    if (why != Stop::kEnd) waiting_[turn_] = own;
    turn_ = next_turn(why);
    running.thread = turn_ ^ thread_mask_;
    Fibre* const next = turn_ == kBlockThreads ? &home_ : std::exchange(waiting_[turn_], nullptr);
    if (why == Stop::kEnd) {
      if (next == nullptr) return;
      idle_.push_back(own);
    }
    current_ = next != nullptr ? next : take_idle();
    switch_fibre(*own, *current_);
  }

 private:
  static constexpr size_t kStackBytes = 256 << 10, kGuardBytes = 64 << 10;

  [[gnu::noinline]] void start_fibre(int i) {
    ucontext_t start{};
    getcontext(&start);
    start.uc_stack.ss_sp = stacks_ + i * kStackBytes + kGuardBytes;
    mprotect(start.uc_stack.ss_sp, kStackBytes - kGuardBytes, PROT_READ | PROT_WRITE);
    // Stacks whose tops were a power of two apart would share a few lines of the cache.
    start.uc_stack.ss_size = kStackBytes - kGuardBytes - size_t{448} * i % kGuardBytes;
    makecontext(&start, serve, 0);
    idle_.push_back(current_ = &fibres_[i]);
    if (__builtin_setjmp(home_.data()) == 0) setcontext(&start);
  }

  static void serve() {
    Block& block = *active;
    switch_fibre(*block.current_, block.home_);
    for (;;) {
      block.body_(block.context_, running.thread);
      block.stop(Stop::kEnd);
    }
  }

  Fibre* take_idle() {
    Fibre* const fibre = idle_.back();
    idle_.pop_back();
    return fibre;
  }

  /// The first to stop sets what the others must stop for.
  static void agree(Stop& agreed, Stop why, bool is_first, const char* others) {
    if (is_first) agreed = why;
    if (why == agreed) [[likely]]
      return;
    fault(fmt::format("a meeting is missed: this thread is at {}, and others of its {} at {}",
                      kStopNames[static_cast<int>(why)], others,
                      kStopNames[static_cast<int>(agreed)]));
  }

  int next_turn(Stop why) {
    agree(warp_stop_, why, turn_ % kWarpThreads == 0, "warp");
    const int next = turn_ + 1;
    if (next % kWarpThreads != 0) return next;
    if (why == Stop::kShuffle || why == Stop::kBallot) {
      round_ ^= 1;
      return next - kWarpThreads;
    }
    agree(block_stop_, why, next == kWarpThreads, "block");
    return why == Stop::kBarrier ? next % kBlockThreads : next;
  }

  char* stacks_;
  Fibre home_{};
  std::array<Fibre, kBlockThreads> fibres_{};
  Fibre* current_ = nullptr;
  std::vector<Fibre*> idle_;
  /// For each turn, the fibre of its thread, if that is at a meeting.
  std::array<Fibre*, kBlockThreads> waiting_{};
  /// A lane may come to the next meeting before another has read the last one's values.
  std::array<Lanes, 2> brought_{};
  void (*body_)(void*, int) = nullptr;
  void* context_ = nullptr;
  int thread_mask_ = 0, turn_ = 0, round_ = 0;
  Stop warp_stop_ = Stop::kEnd, block_stop_ = Stop::kEnd;
};

Block& meeting_place() {
  if (Block::active == nullptr) fault("the threads of a family that is `Alone` cannot meet");
  return *Block::active;
}

}  // namespace

void fault(std::string_view what) {
  fmt::print(stderr, "error: simulated device: in job {} of {}, block {}, thread {}: {}\n",
             name_of(running.job), name_of(running.family), running.block, running.thread, what);
  std::abort();
}

void bad_access(const void* data, int64_t size, int64_t index, size_t alignment) {
  const auto address = reinterpret_cast<uintptr_t>(data);
  if (data == nullptr) fault(fmt::format("element {} of an absent array", index));
  if ((address ^ kDeviceMark) >> 56 != 0) fault(fmt::format("{} is not device memory", data));
  if (address % alignment != 0) fault(fmt::format("{} is not aligned to {}", data, alignment));
  fault(fmt::format("element {} is out of bounds, in an array of {}", index, size));
}

Order Order::next() {
  static std::atomic<uint64_t> launches = 0;
  const char* given = std::getenv("SIMULATED_DEVICE_ORDER");
  if (given == nullptr) {
    // Plain alternation would give a launch the same order in every step of an even number.
    const uint64_t bits = mix(++launches);
    return {(bits & kBlockThreads) != 0, static_cast<int>(bits % kBlockThreads)};
  }
  if (std::string_view(given) == "forwards") return {false, 0};
  if (std::string_view(given) == "backwards") return {true, kBlockThreads - 1};
  reject("SIMULATED_DEVICE_ORDER is '{}', and not forwards or backwards", given);
}

void run_on_fibres(void (*body)(void*, int), void* context, int thread_mask) {
  static thread_local const auto block = std::make_unique<Block>();
  block->run(body, context, thread_mask);
}

uint64_t bits_of_lane(uint64_t own, int lane) {
  if (lane < 0 || lane >= kWarpThreads) fault(fmt::format("a warp has no lane {}", lane));
  return meeting_place().meet_warp(Stop::kShuffle, own)[lane];
}

}  // namespace squall::simulation

namespace squall::simt {

void sync_block() { simulation::meeting_place().stop(simulation::Stop::kBarrier); }

uint32_t ballot(bool flag) {
  const uint64_t own = uint64_t{flag} << simulation::running.thread % kWarpThreads;
  uint64_t bits = 0;
  for (const uint64_t bit : simulation::meeting_place().meet_warp(simulation::Stop::kBallot, own))
    bits |= bit;
  return static_cast<uint32_t>(bits);
}

int32_t atomic_add(int32_t& place, int32_t value) { return std::exchange(place, place + value); }

void atomic_min(uint32_t& place, uint32_t value) { place = lesser(place, value); }

uint32_t atomic_swap_if(uint32_t& place, uint32_t expected, uint32_t value) {
  return std::exchange(place, place == expected ? value : place);
}

}  // namespace squall::simt

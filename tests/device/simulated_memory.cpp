#include "simulated_memory.h"

#include <c10/util/Exception.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstring>
#include <map>
#include <mutex>
#include <vector>

#include "base/buffer.h"
#include "simulated_counts.h"
#include "simulated_streams.h"
#include "simulation.h"

namespace squall::simulation {
namespace {

constexpr size_t kChunkBytes = size_t{8} << 20;

/// A chunk of garbage, in memory that has a descriptor and no name.
int garbage_chunk() {
  static const int descriptor = [] {
    const auto made = static_cast<int>(syscall(SYS_memfd_create, "garbage", /*MFD_CLOEXEC=*/1));
    const std::vector<unsigned char> bytes(kChunkBytes, kGarbage);
    if (write(made, bytes.data(), kChunkBytes) != kChunkBytes)
      fail("simulated device: cannot make its memory: {}", system_message());
    return made;
  }();
  return descriptor;
}

/// Memory that starts and ends as garbage. If it is lazy, it is private mappings of one chunk of
/// garbage, so a page costs nothing until it is written.
class Block {
 public:
  Block(size_t bytes, bool is_lazy) : bytes_(bytes), is_lazy_(is_lazy) {
    data_ = is_lazy ? map(nullptr, bytes, PROT_NONE, MAP_ANONYMOUS, -1)
                    : static_cast<char*>(allocate_bytes(bytes));
    spoil();
  }
  Block(const Block&) = delete;
  ~Block() {
    if (is_lazy_) {
      munmap(data_, bytes_);
    } else {
      std::memset(data_, kGarbage, bytes_);
      free_bytes(data_);
    }
  }

  char* data() const { return data_; }
  size_t size() const { return bytes_; }

  void spoil() const {
    if (!is_lazy_) std::memset(data_, kGarbage, bytes_);
    for (size_t at = 0; is_lazy_ && at < bytes_; at += kChunkBytes) {
      map(data_ + at, std::min(kChunkBytes, bytes_ - at), PROT_READ | PROT_WRITE, MAP_FIXED,
          garbage_chunk());
    }
  }

 private:
  static char* map(void* at, size_t bytes, int access, int flags, int descriptor) {
    void* mapped = mmap(at, bytes, access, flags | MAP_PRIVATE | MAP_NORESERVE, descriptor, 0);
    if (mapped == MAP_FAILED) fail("simulated device: cannot map memory: {}", system_message());
    return static_cast<char*>(mapped);
  }

  char* data_;
  size_t bytes_;
  bool is_lazy_;
};

class DeviceAllocator final : public c10::Allocator {
 public:
  struct Loan {
    std::shared_ptr<Block> block;
    /// A bit for each stream that may use the block.
    std::atomic<uint64_t> streams;
  };

  c10::DataPtr allocate(size_t bytes) override {
    if (bytes == 0) return {nullptr, own_device()};
    // An operator that runs on the CPU writes its results at once, and not in the stream's order.
    const bool is_for_operator = DeviceWork::is_under_way();
    const DeviceWork own;
    TORCH_CHECK_WITH(OutOfMemoryError, used + static_cast<int64_t>(bytes) <= capacity_bytes(),
                     "CUDA out of memory. Tried to allocate ", bytes, " bytes");
    const auto block = std::make_shared<Block>(bytes, bytes >= kChunkBytes);
    used += static_cast<int64_t>(bytes);
    if (!is_for_operator && !is_reached(end_of(current_stream)))
      when_done(current_stream, [block] { block->spoil(); });
    return {flip_mark(block->data()), new Loan{block, uint64_t{1} << current_stream}, &release,
            own_device()};
  }

  void copy_data(void* to, const void* from, size_t bytes) const override {
    enqueue(current_stream, [=] { std::memcpy(reveal(to), reveal(from), bytes); });
  }

  static void release(void* context) {
    const DeviceWork own;
    const std::unique_ptr<Loan> loan(static_cast<Loan*>(context));
    used -= static_cast<int64_t>(loan->block->size());
    for (int stream = 0; stream <= kPoolStreams; ++stream) {
      if ((loan->streams >> stream & 1) != 0) when_done(stream, [kept = loan->block] {});
    }
  }

 private:
  static inline std::atomic<int64_t> used = 0;
};

class PinnedAllocator final : public c10::Allocator {
 public:
  using Loan = std::shared_ptr<Block>;

  /// It is never destroyed, since static tensors may be freed after it.
  static PinnedAllocator& get() {
    static auto& allocator = *new PinnedAllocator;
    return allocator;
  }

  c10::DataPtr allocate(size_t bytes) override {
    if (bytes == 0) return {nullptr, c10::Device(c10::kCPU)};
    const DeviceWork own;
    // It is not lazy, because the host's time would then include faults that pinned pages never
    // have.
    const auto block = std::make_shared<Block>(bytes, /*is_lazy=*/false);
    const std::lock_guard lock(mutex_);
    starts_by_end_[block->data() + bytes] = block->data();
    return {block->data(), new Loan(block), &release, c10::Device(c10::kCPU)};
  }

  void copy_data(void* to, const void* from, size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }

  bool has(const char* address) {
    const std::lock_guard lock(mutex_);
    const auto found = starts_by_end_.upper_bound(address);
    return found != starts_by_end_.end() && found->second <= address;
  }

  static void release(void* context) {
    const DeviceWork own;
    const std::unique_ptr<Loan> loan(static_cast<Loan*>(context));
    const std::lock_guard lock(get().mutex_);
    get().starts_by_end_.erase((*loan)->data() + (*loan)->size());
  }

 private:
  std::mutex mutex_;
  std::map<const char*, const char*> starts_by_end_;
};

}  // namespace

c10::Allocator* device_allocator() {
  static DeviceAllocator allocator;
  return &allocator;
}

void record_stream(const c10::DataPtr& block, int stream) {
  if (auto* loan = block.cast_context<DeviceAllocator::Loan>(&DeviceAllocator::release))
    loan->streams |= uint64_t{1} << stream;
}

c10::Allocator* pinned_allocator() { return &PinnedAllocator::get(); }

bool is_pinned(const void* address) {
  return PinnedAllocator::get().has(static_cast<const char*>(address));
}

std::shared_ptr<void> hold_pinned(const c10::DataPtr& block) {
  const auto* loan = block.cast_context<PinnedAllocator::Loan>(&PinnedAllocator::release);
  return loan != nullptr ? *loan : nullptr;
}

}  // namespace squall::simulation

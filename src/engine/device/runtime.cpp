#include "engine/device/runtime.h"

#include <ATen/Parallel.h>
#include <c10/core/CPUAllocator.h>

#include "base/buffer.h"
#include "base/parallel.h"

namespace squall {
namespace {

class TensorAllocator final : public c10::Allocator {
 public:
  c10::DataPtr allocate(size_t bytes) override {
    void* memory = allocate_bytes(bytes);
    return {memory, memory, &free_bytes, c10::Device(c10::kCPU)};
  }
  c10::DeleterFnPtr raw_deleter() const override { return &free_bytes; }
  void copy_data(void* to, const void* from, size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }
};

}  // namespace

void start_kernels(int threads) {
  static TensorAllocator allocator;
  c10::SetCPUAllocator(&allocator, /*priority=*/1);
  keep_freed_pages();
  loop_threads() = threads;
  // ATen is kept to one thread, because the rounding of its sums depends on how many threads share
  // them. That costs little, since our own kernels do most of the work.
  at::set_num_threads(1);
}

}  // namespace squall

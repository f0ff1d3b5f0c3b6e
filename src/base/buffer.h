#pragma once

#include <cstddef>
#include <new>
#include <utility>
#include <vector>

namespace squall {

/// Memory aligned to a cache line, from an allocator that reuses large blocks instead of returning
/// them to the kernel: faulting fresh pages in costs more than a step's arithmetic.
void* allocate_bytes(size_t bytes);
void free_bytes(void* memory);

/// Has the allocator keep freed pages for a minute. That suits a loop that frees and allocates
/// about the same memory in each round.
void keep_freed_pages();

template <typename T>
struct BufferAllocator {
  using value_type = T;

  BufferAllocator() = default;
  template <typename U>
  explicit BufferAllocator(const BufferAllocator<U>& /*other*/) {}

  T* allocate(size_t count) { return static_cast<T*>(allocate_bytes(count * sizeof(T))); }
  void deallocate(T* memory, size_t /*count*/) { free_bytes(static_cast<void*>(memory)); }
  bool operator==(const BufferAllocator&) const = default;

  template <typename U>
  void construct(U* place) {
    ::new (static_cast<void*>(place)) U;
  }
};

/// A vector for bulk data. Growing it leaves numbers uninitialised unless a value is given.
template <typename T>
using Buffer = std::vector<T, BufferAllocator<T>>;

}  // namespace squall

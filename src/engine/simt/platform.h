// What a device kernel may use of the machine that runs it. nvcc gets CUDA's own operations. Any
// other compiler gets only their declarations, which the tests' simulation defines. So one source
// of each kernel runs on a GPU and, thread by thread, on a CPU.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#ifdef __CUDACC__
#define SQUALL_DEVICE __device__ __forceinline__
#define SQUALL_UNROLL _Pragma("unroll")
#else
#define SQUALL_DEVICE inline
#define SQUALL_UNROLL _Pragma("GCC unroll 16")
#endif

namespace squall::simt {

inline constexpr int kBlockThreads = 256, kWarpThreads = 32;
inline constexpr int kBlockWarps = kBlockThreads / kWarpThreads;

#ifdef __CUDACC__

template <typename T>
SQUALL_DEVICE T& element(T* data, int64_t /*size*/, int64_t index) {
  // Otherwise a pointer that was read from memory gets the slower, generic kind of access.
  __builtin_assume(__isGlobal(data));
  return data[index];
}
SQUALL_DEVICE void sync_block() { __syncthreads(); }
template <typename T>
SQUALL_DEVICE T value_of_lane(T own, int lane) {
  return __shfl_sync(~0U, own, lane);
}
SQUALL_DEVICE uint32_t ballot(bool flag) { return __ballot_sync(~0U, flag); }
SQUALL_DEVICE int count_bits(uint32_t bits) { return __popc(bits); }
SQUALL_DEVICE float from_half(uint16_t half) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(half));
  return value;
}
SQUALL_DEVICE void forget_reads() { asm volatile("" ::: "memory"); }
SQUALL_DEVICE int32_t atomic_add(int32_t& place, int32_t value) { return atomicAdd(&place, value); }
SQUALL_DEVICE void atomic_min(uint32_t& place, uint32_t value) { atomicMin(&place, value); }
SQUALL_DEVICE uint32_t atomic_swap_if(uint32_t& place, uint32_t expected, uint32_t value) {
  return atomicCAS(&place, expected, value);
}

#else

/// An element of an array in device memory.
template <typename T>
T& element(T* data, int64_t size, int64_t index);

/// Every thread of the block must call it.
void sync_block();
/// Every thread of the warp must call these two. The first gives what `lane` passed as `own`, and
/// the second has a bit for each lane that passed true.
template <typename T>
T value_of_lane(T own, int lane);
uint32_t ballot(bool flag);

inline int count_bits(uint32_t bits) { return __builtin_popcount(bits); }

inline float from_half(uint16_t half) {
  const uint32_t magnitude = half & 0x7fffU;
  // In a float's places, the bits give the value over 2^112, unless it is infinite or NaN.
  const uint32_t bits =
      (half & 0x8000U) << 16 | magnitude << 13 | (magnitude >= 0x7c00U ? 0x7f800000U : 0);
  float value = 0;
  memcpy(&value, &bits, sizeof value);
  return value * 0x1p112F;
}

/// Has the compiler read a job's fields again after this, from the cache. Otherwise it reads them
/// all before a loop, and runs out of registers.
inline void forget_reads() {}

/// Those that return something return the value from before.
int32_t atomic_add(int32_t& place, int32_t value);
void atomic_min(uint32_t& place, uint32_t value);
uint32_t atomic_swap_if(uint32_t& place, uint32_t expected, uint32_t value);

#endif

}  // namespace squall::simt

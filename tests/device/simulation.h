// A device for tests, which libtorch takes for a real one. It computes on the CPU, but its
// addresses crash the host if it reads them, and no operator accepts tensors of both.
#pragma once

#include <cstdint>
#include <cstdlib>

#include "base/error.h"

namespace squall::simt {
struct Launch;
}

namespace squall::simulation {

inline constexpr uintptr_t kDeviceMark = uintptr_t{0x5a} << 56;
/// The bytes of memory that nothing has written. They make NaN, or -1.
inline constexpr int kGarbage = 0xff;

template <typename T>
T* flip_mark(T* address) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the address is what is being changed.
  return address ? reinterpret_cast<T*>(reinterpret_cast<uintptr_t>(address) ^ kDeviceMark)
                 : nullptr;
}

/// Where the host finds device memory.
template <typename T>
T* reveal(T* address) {
  ensure(!address || reinterpret_cast<uintptr_t>(address) >= kDeviceMark, "memory is the device's");
  return flip_mark(address);
}

inline int64_t capacity_bytes() {
  const char* given = std::getenv("SIMULATED_DEVICE_BYTES");
  return given != nullptr ? std::stoll(given) : int64_t{8} << 30;
}

/// SIMULATED_DEVICE_FAULT makes means, sums and products wrong.
inline bool is_faulty() { return std::getenv("SIMULATED_DEVICE_FAULT") != nullptr; }

void register_with_torch();

/// Runs a kernel on the calling thread, outside any stream.
void run_now(const simt::Launch& launch);

}  // namespace squall::simulation

// The simulated device's memory, and the host's pinned memory, with no more guarantees than
// libtorch's allocators for CUDA give. Memory is garbage from when they might give it to another.
#pragma once

#include <c10/core/Allocator.h>

namespace squall::simulation {

/// A process has one device, whose number it sets once.
inline constinit std::atomic<c10::DeviceIndex> device_index = 0;

inline c10::Device own_device() { return {c10::DeviceType::PrivateUse1, device_index}; }

/// A block belongs to the stream that was current when it was allocated. What was queued there
/// before may still write to it, and what is queued there before it is freed may still use it.
c10::Allocator* device_allocator();
/// What is queued on this stream before the block is freed may use it too.
void record_stream(const c10::DataPtr& block, int stream);

c10::Allocator* pinned_allocator();
bool is_pinned(const void* address);
/// Keeps a pinned block from being freed. Gives null for memory that is only borrowed from one.
std::shared_ptr<void> hold_pinned(const c10::DataPtr& block);

}  // namespace squall::simulation

#pragma once

namespace squall {

/// Sets how many threads the calling thread's loops use, and has tensors take their
/// memory from `allocate_bytes`. Call it before the first tensor is made.
void start_kernels(int threads);

}  // namespace squall

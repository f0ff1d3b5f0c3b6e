#include <cstdlib>
#include <string_view>

#include "engine/backends/cuda_check.h"
#include "engine/device/opened.h"

namespace squall::backend {

Opened open(int wanted) {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaErrorInsufficientDriver)
    return {"there is no NVIDIA driver for CUDA " + std::to_string(CUDART_VERSION / 1000)};
  if (status != cudaSuccess) return {cudaGetErrorString(status)};
  if (count == 0) return {"no GPU is visible"};

  const int index = wanted % count;
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, index));
  if (10 * properties.major + properties.minor < 75)
    return {std::string(properties.name) + " is older than compute capability 7.5"};
  if (const cudaError_t busy = cudaSetDevice(index); busy != cudaSuccess)
    return {std::string(properties.name) + ": " + cudaGetErrorString(busy)};
  size_t free_bytes = 0, all_bytes = 0;
  check(cudaMemGetInfo(&free_bytes, &all_bytes));
  // cuBLAS repeats its results only with a workspace of fixed shape.
  setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8", /*replace=*/0);
  const std::string_view uuid(properties.uuid.bytes, sizeof properties.uuid.bytes);
  return {"",
          "cuda",
          index,
          properties.name,
          std::hash<std::string_view>()(uuid),
          static_cast<int64_t>(free_bytes)};
}

}  // namespace squall::backend

// Opens a GPU, or says why it cannot be used. No version of CUDA or of a GPU is written here: what
// a program needs follows from the toolkit and the architectures that it was built with.
#include <cuda_runtime.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <fstream>
#include <string_view>

#include "engine/device/opened.h"

namespace squall::backend {
namespace {

/// It is compiled for the same architectures as the kernels, and never launched.
__global__ void probe() {}

Opened unusable(const std::string& why) { return {why, /*is_present=*/true}; }

std::string dotted(int major, int minor) {
  return std::to_string(major) + "." + std::to_string(minor);
}

Opened without_devices(cudaError_t status) {
  if (status == cudaSuccess || status == cudaErrorNoDevice) return {"no GPU is visible"};
  int driver = 0;
  cudaDriverGetVersion(&driver);
  if (driver == 0 || status == cudaErrorStubLibrary) return {"there is no NVIDIA driver"};
  if (status != cudaErrorInsufficientDriver)
    return unusable(std::string("CUDA cannot start: ") + cudaGetErrorString(status));
  return unusable("the NVIDIA driver is for CUDA " + dotted(driver / 1000, driver % 1000 / 10) +
                  ", and this program was built with CUDA " +
                  std::to_string(CUDART_VERSION / 1000) +
                  ". Update the driver, or build Squall with an older CUDA.");
}

Opened without_kernels(const cudaDeviceProp& properties) {
  const int oldest = std::min({__CUDA_ARCH_LIST__});
  return unusable(std::string(properties.name) + " has compute capability " +
                  dotted(properties.major, properties.minor) +
                  ", for which this program has no kernels; its oldest are for " +
                  dotted(oldest / 100, oldest % 100 / 10) +
                  ". Build Squall for it, with a CUDA that supports it.");
}

/// Tells cards apart as NCCL does, by the host's name and boot, and by the place on the bus.
uint64_t card_of(const cudaDeviceProp& properties) {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  std::string text;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> text;
  text += host.data();
  if (const char* given = std::getenv("NCCL_HOSTID")) text = given;
  for (const int part : {properties.pciDomainID, properties.pciBusID, properties.pciDeviceID})
    text += ":" + std::to_string(part);
  return std::hash<std::string>()(text);
}

}  // namespace

Opened open(int wanted) {
  int count = 0;
  cudaError_t status = cudaGetDeviceCount(&count);
  if (status != cudaSuccess || count == 0) return without_devices(status);

  const int index = wanted % count;
  cudaDeviceProp properties{};
  cudaFuncAttributes attributes{};
  size_t free_bytes = 0, all_bytes = 0;
  status = cudaGetDeviceProperties(&properties, index);
  if (status == cudaSuccess) status = cudaSetDevice(index);
  if (status == cudaSuccess) status = cudaFuncGetAttributes(&attributes, probe);
  if (status == cudaErrorNoKernelImageForDevice || status == cudaErrorInvalidDeviceFunction)
    return without_kernels(properties);
  if (status == cudaSuccess) status = cudaMemGetInfo(&free_bytes, &all_bytes);
  if (status != cudaSuccess) {
    return unusable("GPU " + std::to_string(index) +
                    " cannot be opened: " + cudaGetErrorString(status));
  }
  // cuBLAS repeats its results only with a workspace of fixed shape, and reads this second variable
  // whatever its caller asks for.
  setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8", /*replace=*/0);
  setenv("NVIDIA_TF32_OVERRIDE", "0", /*replace=*/1);
  const std::string_view uuid(properties.uuid.bytes, sizeof properties.uuid.bytes);
  return {.is_present = true,
          .type = "cuda",
          .index = index,
          .name = properties.name,
          .identity = std::hash<std::string_view>()(uuid),
          .card = card_of(properties),
          .free_bytes = static_cast<int64_t>(free_bytes),
          .visible = count};
}

}  // namespace squall::backend

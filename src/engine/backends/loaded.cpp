// The wheel's backend. It loads libsquall_cuda.so and PyTorch's own CUDA libraries, but only where
// the driver sees a GPU, because they take long to load and a PyTorch for CPUs lacks them.
#include <dlfcn.h>

#include <array>
#include <climits>
#include <filesystem>

#include "base/error.h"
#include "engine/backends/table.h"

namespace squall::backend {
namespace {

namespace fs = std::filesystem;

struct Loaded {
  const Table* table = nullptr;
  /// Why there is no table.
  Opened outcome;
};

/// The folder that a library was loaded from. It must be loaded already.
fs::path folder_of(const char* library) {
  std::array<char, PATH_MAX> folder{};
  dlinfo(dlopen(library, RTLD_LAZY | RTLD_NOLOAD), RTLD_DI_ORIGIN, folder.data());
  return folder.data();
}

Loaded load() {
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY);
  if (driver == nullptr) return {.outcome = {"there is no NVIDIA driver"}};
  constexpr int kNoDevice = 100;
  if (reinterpret_cast<int (*)(unsigned)>(dlsym(driver, "cuInit"))(0) == kNoDevice)
    return {.outcome = {"no GPU is visible"}};

  const auto unusable = [](const std::string& why) {
    return Loaded{.outcome = {why, /*is_present=*/true}};
  };
  const fs::path torch = folder_of("libtorch_cpu.so") / "libtorch_cuda.so";
  if (!fs::exists(torch))
    return unusable("the installed PyTorch is built without CUDA. Install one that has it.");
  // That registers libtorch's CUDA operators, and brings in the NCCL that the backend then uses.
  void* backend = dlopen(torch.c_str(), RTLD_LAZY);
  // The library is on this one's own search path.
  if (backend != nullptr) backend = dlopen("libsquall_cuda.so", RTLD_NOW);
  if (backend == nullptr)
    return unusable(fmt::format("the libraries for CUDA cannot be loaded: {}", dlerror()));
  return {static_cast<const Table*>(dlsym(backend, "squall_backend_table"))};
}

const Loaded& loaded() {
  static const Loaded once = load();
  return once;
}

const Table& table() {
  if (loaded().table == nullptr) throw RunError(loaded().outcome.why_not);
  return *loaded().table;
}

}  // namespace

Opened open(int wanted) {
  return loaded().table == nullptr ? loaded().outcome : table().open(wanted);
}
void run(int device, const elements::Kernel& kernel) { table().run(device, kernel); }
void launch(int device, const simt::Launch& launch) { table().launch(device, launch); }
std::unique_ptr<Recording> record(int device, std::span<const simt::Launch> launches) {
  return table().record(device, launches);
}
std::unique_ptr<Mark> mark(int device) { return table().mark(device); }
std::string new_ring_id() { return table().new_ring_id(); }
std::unique_ptr<Ring> join_ring(const RingPlace& place) { return table().join_ring(place); }

}  // namespace squall::backend

#include "engine/backends/cuda_check.h"
#include "engine/device/backend.h"

namespace squall::backend {
namespace {

using elements::Grid;

template <typename Element>
__global__ void __launch_bounds__(Grid::kBlockThreads)
    for_each_element(Element element, Grid grid) {
  grid.run_thread(element, blockIdx.x, static_cast<int>(threadIdx.x));
}

template <typename Element>
void launch(const Element& element) {
  const Grid grid(element.rows, element.width);
  if (grid.blocks == 0) return;
  for_each_element<<<static_cast<unsigned>(grid.blocks), Grid::kBlockThreads>>>(element, grid);
  check(cudaGetLastError());
}

}  // namespace

void run(int device, const elements::Kernel& kernel) {
  check(cudaSetDevice(device));
  std::visit([](const auto& element) { launch(element); }, kernel);
}

}  // namespace squall::backend

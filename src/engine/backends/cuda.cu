// Launches kernels on the default stream, one at a time or as a graph.
#include "engine/backends/cuda_mark.h"
#include "engine/simt/launch.h"

namespace squall::backend {
namespace {

using elements::Grid;

template <typename Element>
__global__ void __launch_bounds__(Grid::kBlockThreads)
    for_each_element(Element element, Grid grid) {
  grid.run_thread(element, blockIdx.x, static_cast<int>(threadIdx.x));
}

template <typename Element>
void launch_elements(const Element& element) {
  const Grid grid(element.rows, element.width);
  if (grid.blocks == 0) return;
  for_each_element<<<static_cast<unsigned>(grid.blocks), Grid::kBlockThreads>>>(element, grid);
  check(cudaGetLastError());
}

/// How many blocks must fit on a multiprocessor. That gives the compiler a budget of registers:
/// 64 a thread for four blocks, 80 for three and 128 for two. Left to choose, it spills.
template <typename Family>
constexpr int kResidentBlocks = 4;
template <>
constexpr int kResidentBlocks<simt::Family<simt::ProductSlabs, simt::Product>> = 3;
template <>
constexpr int kResidentBlocks<simt::Family<simt::RankingSlabs, simt::CountBetter>> = 2;
template <>
constexpr int kResidentBlocks<simt::Family<simt::RankingSlabs, simt::CollectReaching>> = 2;
// On the other architectures, `Sum` needs a few registers more than 64.
#if defined(__CUDA_ARCH__) && (__CUDA_ARCH__ < 860 || __CUDA_ARCH__ > 900)
template <>
constexpr int kResidentBlocks<simt::Family<simt::Alone, simt::Sum>> = 3;
#endif

template <typename Family>
__global__ void __launch_bounds__(simt::kBlockThreads, kResidentBlocks<Family>)
    run_family(simt::Launch launch) {
  __shared__ typename Family::Shared shared;
  Family::run(launch, static_cast<int>(blockIdx.x), static_cast<int>(threadIdx.x), shared);
}

using Kernel = void (*)(simt::Launch);

Kernel kernel_of(const simt::Launch& launch) {
  Kernel kernel = nullptr;
  simt::visit_family(launch.family, [&](auto family) { kernel = run_family<decltype(family)>; });
  if (kernel == nullptr) throw std::logic_error("a launch has no family");
  return kernel;
}

/// The default stream cannot be captured, so the graph is built node by node.
class GraphRecording final : public Recording {
 public:
  GraphRecording(int device, std::span<const simt::Launch> launches) : device_(device) {
    cudaGraph_t made = nullptr;
    check(cudaGraphCreate(&made, 0));
    const Owned<cudaGraph_t, cudaGraphDestroy> graph(made);
    cudaGraphNode_t last = nullptr;
    for (const simt::Launch& launch : launches) {
      if (launch.blocks.size > 0) last = add_node(graph.get(), last, launch);
    }
    if (last == nullptr) return;
    cudaGraphExec_t executable = nullptr;
    check(cudaGraphInstantiate(&executable, graph.get(), 0));
    executable_.reset(executable);
  }

  void replay() override {
    if (!executable_) return;
    check(cudaSetDevice(device_));
    check(cudaGraphLaunch(executable_.get(), kDefaultStream));
  }

 private:
  /// CUDA copies the argument into the node.
  static cudaGraphNode_t add_node(cudaGraph_t graph, cudaGraphNode_t before, simt::Launch launch) {
    void* argument = &launch;
    cudaKernelNodeParams parameters{};
    parameters.func = reinterpret_cast<void*>(kernel_of(launch));
    parameters.gridDim = dim3(static_cast<unsigned>(launch.blocks.size));
    parameters.blockDim = dim3(simt::kBlockThreads);
    parameters.kernelParams = &argument;
    cudaGraphNode_t node = nullptr;
    check(before == nullptr ? cudaGraphAddKernelNode(&node, graph, nullptr, 0, &parameters)
                            : cudaGraphAddKernelNode(&node, graph, &before, 1, &parameters));
    return node;
  }

  int device_;
  /// If it is destroyed while it runs, CUDA frees it afterwards.
  Owned<cudaGraphExec_t, cudaGraphExecDestroy> executable_;
};

}  // namespace

void run(int device, const elements::Kernel& kernel) {
  check(cudaSetDevice(device));
  std::visit([](const auto& element) { launch_elements(element); }, kernel);
}

void launch(int device, const simt::Launch& launch) {
  if (launch.blocks.size == 0) return;
  check(cudaSetDevice(device));
  kernel_of(launch)<<<static_cast<unsigned>(launch.blocks.size), simt::kBlockThreads>>>(launch);
  check(cudaGetLastError());
}

std::unique_ptr<Recording> record(int device, std::span<const simt::Launch> launches) {
  check(cudaSetDevice(device));
  return std::make_unique<GraphRecording>(device, launches);
}

std::unique_ptr<Mark> mark(int device) {
  check(cudaSetDevice(device));
  return std::make_unique<CudaMark>();
}

}  // namespace squall::backend

# squall_backend defines what engine/device/backend.h declares. A program links it, or the tests' own.
if(NOT SQUALL_CUDA)
  add_library(squall_backend OBJECT src/engine/backends/none.cpp)
  target_link_libraries(squall_backend PRIVATE squall_device)
  return()
endif()

if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
  # The last also has PTX, which the driver compiles for newer GPUs.
  set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 86-real 89-real 90-real 100)
endif()
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_RUNTIME_LIBRARY Static)
enable_language(CUDA)

find_library(TORCH_CUDA_LIBRARY torch_cuda REQUIRED)
find_library(NCCL_LIBRARY NAMES nccl libnccl.so.2 NAMES_PER_DIR REQUIRED)
find_path(NCCL_INCLUDE_DIR nccl.h REQUIRED)

add_library(squall_backend OBJECT
  src/engine/backends/cuda.cu src/engine/backends/nccl.cu src/engine/backends/open.cu)
target_include_directories(squall_backend PRIVATE src)
target_include_directories(squall_backend SYSTEM PRIVATE ${NCCL_INCLUDE_DIR})
target_compile_options(squall_backend PRIVATE --expt-relaxed-constexpr)
# Nothing calls libtorch_cuda by name. It registers its operators when it is loaded.
target_link_libraries(squall_backend PUBLIC ${NCCL_LIBRARY}
  -Wl,--push-state,--no-as-needed ${TORCH_CUDA_LIBRARY} -Wl,--pop-state)

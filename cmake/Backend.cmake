# squall_backend defines what engine/device/backend.h declares. A program links it, or the tests' own.
if(NOT SQUALL_CUDA AND NOT SQUALL_WHEEL)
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
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
enable_language(CUDA)

find_library(NCCL_LIBRARY NAMES nccl libnccl.so.2 NAMES_PER_DIR HINTS ${SQUALL_WHEEL}/lib REQUIRED)
find_path(NCCL_INCLUDE_DIR nccl.h HINTS ${SQUALL_WHEEL}/include REQUIRED)

# In the wheel, the CUDA sources are a library of their own, and the backend only loads it.
if(SQUALL_WHEEL)
  set(cuda squall_cuda)
  add_library(squall_cuda MODULE src/engine/backends/table.cpp)
  add_library(squall_backend OBJECT src/engine/backends/loaded.cpp)
  target_include_directories(squall_backend PRIVATE src)
  target_link_libraries(squall_backend PRIVATE squall_base ${CMAKE_DL_LIBS})
else()
  set(cuda squall_backend)
  add_library(squall_backend OBJECT)
  # Nothing calls libtorch_cuda by name. It registers its operators when it is loaded.
  find_library(TORCH_CUDA_LIBRARY torch_cuda REQUIRED)
  target_link_libraries(squall_backend PUBLIC
    -Wl,--push-state,--no-as-needed ${TORCH_CUDA_LIBRARY} -Wl,--pop-state)
endif()
target_sources(${cuda} PRIVATE
  src/engine/backends/cuda.cu src/engine/backends/nccl.cu src/engine/backends/open.cu)
target_include_directories(${cuda} PRIVATE src)
target_include_directories(${cuda} SYSTEM PRIVATE ${NCCL_INCLUDE_DIR})
target_compile_options(${cuda} PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr>)
target_link_libraries(${cuda} PUBLIC ${NCCL_LIBRARY})

find_package(Threads REQUIRED)
find_package(OpenMP REQUIRED)
# conda-forge's iconv.h hides the C library's, which FindIconv does not notice.
find_library(ICONV_LIBRARY iconv REQUIRED)
foreach(package fmt spdlog nlohmann_json mimalloc indicators yaml-cpp CLI11 hwy Crc32c)
  find_package(${package} CONFIG REQUIRED)
endforeach()

include(${CMAKE_CURRENT_LIST_DIR}/Arrow.cmake)
find_package(CURL REQUIRED)
find_package(OpenSSL REQUIRED)

# These C libraries have no CMake package, or one that asks for a C compiler or for their tools.
foreach(name metis hdf5 lzma zip utf8proc uring)
  find_library(${name}_LIBRARY ${name} REQUIRED)
  find_path(${name}_INCLUDE_DIR NAMES ${name}.h lib${name}.h REQUIRED)
  add_library(squall_${name} INTERFACE)
  target_link_libraries(squall_${name} INTERFACE ${${name}_LIBRARY})
  target_include_directories(squall_${name} SYSTEM INTERFACE ${${name}_INCLUDE_DIR})
endforeach()

# It is one header. Its CMake package would turn on TLS and compression, which go unused.
find_path(HTTPLIB_INCLUDE_DIR httplib.h REQUIRED)
add_library(squall_httplib INTERFACE)
target_include_directories(squall_httplib SYSTEM INTERFACE ${HTTPLIB_INCLUDE_DIR})

# Torch's own CMake package also looks for protobuf, MKL and CUDA, none of which this build needs.
# The presets make the environment's headers the last to be searched, so a wheel's come first.
set(SQUALL_TORCH "" CACHE PATH "The folder of a torch wheel, to take libtorch from")
if(SQUALL_TORCH)
  set(TORCH_CPU_LIBRARY ${SQUALL_TORCH}/lib/libtorch_cpu.so)
  set(C10_LIBRARY ${SQUALL_TORCH}/lib/libc10.so)
  set(TORCH_INCLUDE_DIR ${SQUALL_TORCH}/include)
endif()
find_library(TORCH_CPU_LIBRARY torch_cpu REQUIRED)
find_library(C10_LIBRARY c10 REQUIRED)
find_path(TORCH_INCLUDE_DIR ATen/ATen.h REQUIRED)
add_library(squall_torch INTERFACE)
target_link_libraries(squall_torch INTERFACE ${TORCH_CPU_LIBRARY} ${C10_LIBRARY})
target_include_directories(squall_torch SYSTEM INTERFACE
  ${TORCH_INCLUDE_DIR} ${TORCH_INCLUDE_DIR}/torch/csrc/api/include)

# libtorch contains Gloo, but not every distribution of it ships Gloo's headers.
add_library(squall_gloo INTERFACE)
target_compile_definitions(squall_gloo INTERFACE USE_DISTRIBUTED USE_C10D_GLOO)
if(NOT EXISTS ${TORCH_INCLUDE_DIR}/gloo/context.h)
  set(folder ${PROJECT_BINARY_DIR}/gloo_headers)
  foreach(header algorithm common/error context rendezvous/store transport/device)
    file(CONFIGURE OUTPUT ${folder}/gloo/${header}.h CONTENT "#include <gloo_declarations.h>\n")
  endforeach()
  target_include_directories(squall_gloo SYSTEM INTERFACE ${folder} ${CMAKE_CURRENT_LIST_DIR})
endif()

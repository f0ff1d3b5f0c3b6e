cmake_minimum_required(VERSION 3.25)
project(Squall VERSION 0.1.0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)

option(SQUALL_TESTS "Define the unit tests' target" ON)

include(cmake/Dependencies.cmake)
include(cmake/Layer.cmake)

squall_layer(base
  PUBLIC fmt::fmt spdlog::spdlog nlohmann_json::nlohmann_json OpenMP::OpenMP_CXX Threads::Threads
  PRIVATE mimalloc indicators::indicators ${ICONV_LIBRARY})
squall_layer(config LAYERS base PRIVATE yaml-cpp::yaml-cpp CLI11::CLI11)
squall_layer(graph LAYERS base)
squall_layer(scratch LAYERS base)
squall_layer(archive LAYERS base PRIVATE squall_zip CURL::libcurl)
squall_layer(tables LAYERS base PRIVATE Arrow::arrow_shared Parquet::parquet_shared squall_hdf5)
squall_layer(comm LAYERS base PRIVATE squall_torch squall_gloo)
squall_layer(kernels LAYERS base PUBLIC squall_torch PRIVATE hwy::hwy)
squall_layer(store LAYERS graph comm kernels)
squall_layer(sampling LAYERS store)
squall_layer(models LAYERS sampling)
squall_layer(partition LAYERS scratch PRIVATE squall_metis)
squall_layer(whole LAYERS graph partition)
squall_layer(construct LAYERS whole tables PRIVATE squall_utf8proc)
squall_layer(foreign LAYERS archive construct)
squall_layer(generate LAYERS tables)
squall_layer(launch LAYERS config PRIVATE ${CMAKE_DL_LIBS})
squall_layer(train LAYERS config models tables)
squall_layer(cli LAYERS foreign generate launch train)
target_compile_definitions(squall_launch PUBLIC SQUALL_VERSION="${PROJECT_VERSION}")

add_executable(squall src/main.cpp)
target_link_libraries(squall PRIVATE squall_cli)

if(SQUALL_TESTS)
  add_subdirectory(tests/unit EXCLUDE_FROM_ALL)
endif()

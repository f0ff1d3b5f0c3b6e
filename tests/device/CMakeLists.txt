# The program on a simulated device, and the kernels' tests on that or, in a CUDA build, on a GPU.
find_package(GTest CONFIG REQUIRED)

add_library(squall_simulation OBJECT
  simulated_backend.cpp simulated_counts.cpp simulated_kernels.cpp simulated_links.cpp
  simulated_memory.cpp simulated_open.cpp simulated_ring.cpp simulated_streams.cpp
  simulated_tensors.cpp simulated_threads.cpp)
target_link_libraries(squall_simulation PRIVATE squall_device)
add_executable(squall_simulated ${PROJECT_SOURCE_DIR}/src/main.cpp)
target_link_libraries(squall_simulated PRIVATE squall_simulation squall_cli)

add_executable(squall_device_tests
  job_test.cpp kernels_test.cpp products_test.cpp sampling_test.cpp sums_test.cpp)
if(SQUALL_CUDA)
  set(backend squall_backend)
else()
  target_sources(squall_device_tests PRIVATE faults_test.cpp ring_test.cpp streams_test.cpp)
  set(backend squall_simulation)
endif()
target_link_libraries(squall_device_tests PRIVATE ${backend} squall_device GTest::gtest_main)

# These are apart because they build a graph. That loads Arrow, which starts a thread, and some of
# the tests above fork.
add_executable(squall_sample_tests program_sample_test.cpp)
target_link_libraries(squall_sample_tests PRIVATE
  ${backend} squall_generate squall_read squall_supply GTest::gtest_main)

cmake_minimum_required(VERSION 3.25)
project(CountBatches LANGUAGES CXX)

find_package(Squall 0.1 REQUIRED)
add_executable(count_batches count_batches.cpp)
target_link_libraries(count_batches PRIVATE Squall::squall)

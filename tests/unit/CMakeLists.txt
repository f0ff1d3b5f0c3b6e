find_package(GTest CONFIG REQUIRED)
find_library(RAPIDCHECK_LIBRARY rapidcheck REQUIRED)

# One program, because each that links libtorch takes a while to link and to start.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(squall_tests ${sources})
target_include_directories(squall_tests PRIVATE .)
target_link_libraries(squall_tests PRIVATE squall_simulation squall_cli hwy::hwy GTest::gmock ${RAPIDCHECK_LIBRARY})

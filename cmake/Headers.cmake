# squall_headers compiles every header in one file. Two layers that never meet could otherwise each
# define a type of one name, which links without a word and is undefined behaviour. clang-tidy keeps
# the types of .cpp files out of that race, by asking for an unnamed namespace.
file(GLOB_RECURSE headers CONFIGURE_DEPENDS src/*.h include/*.h)
# These need CUDA or nanobind.
list(FILTER headers EXCLUDE REGEX "/src/(engine/backends|python)/[^/]*$")
list(TRANSFORM headers REPLACE "^${PROJECT_SOURCE_DIR}/(src|include)/(.*)" "#include \"\\2\"\n")
string(JOIN "" includes ${headers})
file(CONFIGURE OUTPUT all_headers.cpp CONTENT "${includes}")

add_library(squall_headers OBJECT EXCLUDE_FROM_ALL ${PROJECT_BINARY_DIR}/all_headers.cpp)
target_include_directories(squall_headers PRIVATE src)
target_compile_options(squall_headers PRIVATE -O0)
target_link_libraries(squall_headers PRIVATE squall_cli)

# Only the wheel's build compiles these. The target tells clang-tidy and editors how to read them.
file(GLOB wheel_sources CONFIGURE_DEPENDS src/cli/wheel/*.cpp)
add_library(squall_wheel_sources OBJECT EXCLUDE_FROM_ALL
  ${wheel_sources} src/engine/backends/loaded.cpp src/engine/backends/table.cpp)
target_include_directories(squall_wheel_sources PRIVATE src)
target_link_libraries(squall_wheel_sources PRIVATE squall_base)

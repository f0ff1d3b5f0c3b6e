# Leaves a package that can be imported in the build folder, under python/.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

set(package ${PROJECT_BINARY_DIR}/python/squall)
nanobind_add_module(squall_python NB_SUPPRESS_WARNINGS NB_DOMAIN squall src/python/core.cpp)
set_target_properties(squall_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})
squall_view(python view)
target_include_directories(squall_python PRIVATE ${view})
target_compile_definitions(squall_python PRIVATE SQUALL_VERSION="${PROJECT_VERSION}")
target_link_libraries(squall_python PRIVATE squall_api)
add_dependencies(squall_python squall)

file(MAKE_DIRECTORY ${package}/bin)
file(CREATE_LINK ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/squall ${package}/bin/squall SYMBOLIC)
file(GLOB python_files CONFIGURE_DEPENDS python/squall/*.py*  python/squall/py.typed)
foreach(file ${python_files})
  cmake_path(GET file FILENAME name)
  file(CREATE_LINK ${file} ${package}/${name} SYMBOLIC)
endforeach()

# The same library on the simulated device. A test loads it first, and the package then uses it.
if(SQUALL_TESTS)
  add_library(squall_api_simulated SHARED EXCLUDE_FROM_ALL $<TARGET_OBJECTS:squall_api>)
  set_target_properties(squall_api_simulated PROPERTIES
    OUTPUT_NAME squall LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/simulated)
  target_link_libraries(squall_api_simulated
    PRIVATE squall_simulation squall_batches squall_launch squall_output)
  target_link_options(squall_api_simulated PRIVATE LINKER:--no-undefined LINKER:--exclude-libs,ALL)
endif()

# The binaries of the wheel, for one release of PyTorch. The prefix is the Python package's folder.
include(CMakePackageConfigHelpers)
set(SQUALL_TORCH_RELEASE "" CACHE STRING "The X.Y of the PyTorch that is being built for")

add_executable(squall src/cli/wheel/starter.cpp)
# It must not load the system's libstdc++ before PyTorch has chosen one.
target_link_options(squall PRIVATE -static-libstdc++ -static-libgcc LINKER:--exclude-libs,ALL)
target_link_libraries(squall PRIVATE ${CMAKE_DL_LIBS})

add_library(squall_program_library MODULE src/cli/wheel/program.cpp)
target_link_libraries(squall_program_library PRIVATE squall_backend squall_cli)
set_target_properties(squall_program_library PROPERTIES OUTPUT_NAME squall_program)
set_target_properties(squall_api PROPERTIES OUTPUT_NAME squall)

find_package(Python 3.10 EXACT REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)
# This is nanobind's split mode, in which one module serves every Python from 3.10 on.
nanobind_add_module(squall_python NB_SUPPRESS_WARNINGS NB_DOMAIN squall
  BACKEND_MODULE nanobind_backend src/python/core.cpp)
set_target_properties(squall_python PROPERTIES OUTPUT_NAME _core)
target_include_directories(squall_python PRIVATE src)
target_compile_definitions(squall_python PRIVATE SQUALL_VERSION="${PROJECT_VERSION}")
target_link_libraries(squall_python PRIVATE squall_api)

# A process can have only one libstdc++, which is the user's. So the libraries are linked to the
# oldest that manylinux_2_28 allows, and take what that lacks from the compiler's static one.
# tools/wheel checks in the link maps that no part with state came along.
add_library(squall_old_runtime OBJECT src/cli/wheel/old_runtime.cpp)
# The rule's text is the one place that comes after all the libraries of a link.
foreach(rule CMAKE_CXX_CREATE_SHARED_LIBRARY CMAKE_CXX_CREATE_SHARED_MODULE)
  string(APPEND ${rule} " -nostdlib++ \"${SQUALL_WHEEL}/lib/libstdc++.so.6\" -l:libstdc++.a -lm -lgcc")
endforeach()
foreach(library squall_api squall_cuda squall_program_library squall_python)
  target_link_libraries(${library} PRIVATE squall_old_runtime)
  target_link_options(${library} PRIVATE LINKER:--exclude-libs,ALL LINKER:-Map=${library}.map)
  set_target_properties(${library} PROPERTIES LINKER_LANGUAGE CXX)
endforeach()
target_link_options(squall_cuda PRIVATE LINKER:--no-undefined)
target_link_options(squall_program_library PRIVATE LINKER:--no-undefined)
# Its shared library needs a newer libstdc++.
set_target_properties(yaml-cpp::yaml-cpp PROPERTIES
  IMPORTED_LOCATION_RELEASE ${SQUALL_WHEEL}/lib/libyaml-cpp.a)

install(TARGETS squall_api squall_program_library DESTINATION lib/torch-${SQUALL_TORCH_RELEASE})
install(TARGETS squall_cuda DESTINATION lib)
install(TARGETS squall DESTINATION bin)
install(TARGETS squall_python DESTINATION .)
install(DIRECTORY include/squall DESTINATION include)
install(FILES ${CMAKE_PREFIX_PATH}/ssl/cacert.pem DESTINATION share)
install(FILES cmake/WheelConfig.cmake DESTINATION lib/cmake/Squall RENAME SquallConfig.cmake)
write_basic_package_version_file(SquallConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/SquallConfigVersion.cmake DESTINATION lib/cmake/Squall)

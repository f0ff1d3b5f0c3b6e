# find_package(Squall), as the wheel has it: the library that belongs to the installed PyTorch.
if(TARGET Squall::squall)
  return()
endif()
get_filename_component(Squall_PACKAGE ${CMAKE_CURRENT_LIST_DIR}/../../.. ABSOLUTE)
execute_process(COMMAND ${Squall_PACKAGE}/bin/squall __library
  OUTPUT_VARIABLE Squall_LIBRARY OUTPUT_STRIP_TRAILING_WHITESPACE
  ERROR_VARIABLE Squall_NOT_FOUND_MESSAGE)
if(NOT Squall_LIBRARY)
  set(Squall_FOUND FALSE)
  return()
endif()
add_library(Squall::squall SHARED IMPORTED)
# Not every linker follows a library's own search path to what that needs.
set_target_properties(Squall::squall PROPERTIES
  IMPORTED_LOCATION ${Squall_LIBRARY} IMPORTED_SONAME libsquall.so
  INTERFACE_INCLUDE_DIRECTORIES ${Squall_PACKAGE}/include
  INTERFACE_COMPILE_FEATURES cxx_std_20
  INTERFACE_LINK_OPTIONS LINKER:--allow-shlib-undefined)

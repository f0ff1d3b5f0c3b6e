# squall_layer(PATH [SHARED] [LAYERS lower...] [PUBLIC library...] [PRIVATE library...])
#
# Builds src/PATH as the library squall_NAME, where NAME is the last part of PATH. Its include path
# holds a link to its own folder and to those of the layers below it, so a header of any other layer
# is not found. Those layers must be declared already, which rules out a circle. A SHARED layer
# holds them, and shows its users only include/.
function(squall_layer path)
  cmake_parse_arguments(PARSE_ARGV 1 arg "SHARED" "" "LAYERS;PUBLIC;PRIVATE")
  cmake_path(GET path FILENAME name)
  list(TRANSFORM arg_LAYERS PREPEND squall_)
  foreach(lower ${arg_LAYERS})
    if(NOT TARGET ${lower})
      message(FATAL_ERROR "The layer ${path} is built on ${lower}, which is not below it.")
    endif()
  endforeach()
  squall_view(${path} view)
  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/${path}/*.cpp)
  if(arg_SHARED)
    add_library(squall_${name} SHARED ${sources})
    set(scope PRIVATE)
    target_include_directories(squall_${name} PUBLIC
      $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
    target_compile_features(squall_${name} PUBLIC cxx_std_20)
    target_link_options(squall_${name} PRIVATE LINKER:--no-undefined LINKER:--exclude-libs,ALL)
  else()
    add_library(squall_${name} STATIC ${sources})
    set(scope PUBLIC)
  endif()
  target_include_directories(squall_${name} ${scope} ${view})
  target_link_libraries(squall_${name} ${scope} ${arg_LAYERS} ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
endfunction()

# Sets `result` to a folder that holds only PATH, as a link to src/PATH.
function(squall_view path result)
  string(REPLACE / - name ${path})
  set(view ${PROJECT_BINARY_DIR}/layers/${name})
  cmake_path(GET path PARENT_PATH wing)
  file(MAKE_DIRECTORY ${view}/${wing})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/src/${path} ${view}/${path} SYMBOLIC)
  set(${result} ${view} PARENT_SCOPE)
endfunction()

# squall_layer(NAME [SHARED] [LAYERS lower...] [PUBLIC library...] [PRIVATE library...])
#
# Builds src/NAME as the library squall_NAME. Its include path holds a link to its own folder and
# to those of the layers below it, so a header of any other layer is not found. A SHARED one holds
# those layers, and shows its users only include/.
function(squall_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "SHARED" "" "LAYERS;PUBLIC;PRIVATE")
  squall_view(${name} view)
  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/${name}/*.cpp)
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
  list(TRANSFORM arg_LAYERS PREPEND squall_)
  target_link_libraries(squall_${name} ${scope} ${arg_LAYERS} ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
endfunction()

# Sets `result` to a folder that holds only a link to src/NAME.
function(squall_view name result)
  set(view ${PROJECT_BINARY_DIR}/layers/${name})
  file(MAKE_DIRECTORY ${view})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/src/${name} ${view}/${name} SYMBOLIC)
  set(${result} ${view} PARENT_SCOPE)
endfunction()

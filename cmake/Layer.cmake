# squall_layer(NAME [LAYERS lower...] [PUBLIC library...] [PRIVATE library...])
#
# Builds src/NAME as the library squall_NAME. Its include path holds a link to its own folder and
# to those of the layers below it, so a header of any other layer is not found.
function(squall_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "LAYERS;PUBLIC;PRIVATE")
  set(folder ${PROJECT_SOURCE_DIR}/src/${name})
  set(view ${PROJECT_BINARY_DIR}/layers/${name})
  file(MAKE_DIRECTORY ${view})
  file(CREATE_LINK ${folder} ${view}/${name} SYMBOLIC)

  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_library(squall_${name} STATIC ${sources})
  target_include_directories(squall_${name} PUBLIC ${view})
  list(TRANSFORM arg_LAYERS PREPEND squall_)
  target_link_libraries(squall_${name} PUBLIC ${arg_LAYERS} ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
endfunction()

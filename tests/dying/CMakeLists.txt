add_library(squall_dying MODULE dying.cpp)
target_link_libraries(squall_dying PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(squall_dying PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)

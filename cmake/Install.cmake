# The Python package goes where the prefix's Python looks, and has a link to the program in its bin/.
include(CMakePackageConfigHelpers)

set_target_properties(squall_api PROPERTIES OUTPUT_NAME squall EXPORT_NAME squall)
set_target_properties(squall squall_api PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS squall DESTINATION bin)
install(TARGETS squall_api EXPORT Squall DESTINATION lib)
install(DIRECTORY include/squall DESTINATION include)
install(EXPORT Squall FILE SquallConfig.cmake NAMESPACE Squall:: DESTINATION lib/cmake/Squall)
write_basic_package_version_file(SquallConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/SquallConfigVersion.cmake DESTINATION lib/cmake/Squall)

# conda-forge's linker does not follow a library's own search path to what that needs.
target_link_options(squall_api INTERFACE $<INSTALL_INTERFACE:LINKER:-rpath-link=$<INSTALL_PREFIX>/lib>)

if(SQUALL_PYTHON)
  set(package lib/python${Python_VERSION_MAJOR}.${Python_VERSION_MINOR}/site-packages/squall)
  install(TARGETS squall_python DESTINATION ${package})
  set_target_properties(squall_python PROPERTIES INSTALL_RPATH $ORIGIN/../../..)
  install(FILES ${python_files} DESTINATION ${package})
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/link)
  file(CREATE_LINK ../../../../../bin/squall ${PROJECT_BINARY_DIR}/link/squall SYMBOLIC)
  install(FILES ${PROJECT_BINARY_DIR}/link/squall DESTINATION ${package}/bin)
endif()

add_custom_command(OUTPUT squall.bash squall.fish DEPENDS squall
  COMMAND squall completion bash > squall.bash
  COMMAND squall completion fish > squall.fish)
add_custom_target(squall_completions ALL DEPENDS squall.bash squall.fish)
install(FILES ${PROJECT_BINARY_DIR}/squall.bash DESTINATION share/bash-completion/completions RENAME squall)
install(FILES ${PROJECT_BINARY_DIR}/squall.fish DESTINATION share/fish/vendor_completions.d)

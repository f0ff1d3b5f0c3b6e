# Under pip: takes the compiler and the libraries from the environment that Python belongs to.
execute_process(COMMAND ${Python_EXECUTABLE} -c "import sys; print(sys.base_prefix, end='')"
  OUTPUT_VARIABLE environment)
if(NOT EXISTS ${environment}/lib/cmake/hwy OR NOT EXISTS ${environment}/lib/libtorch_cpu.so)
  message(FATAL_ERROR "${environment} lacks the C++ libraries that Squall is built on. Make a conda "
    "environment from Squall's environment.yml, and use its pip. See docs/install.md.")
endif()
list(APPEND CMAKE_PREFIX_PATH ${environment})
find_program(CMAKE_CXX_COMPILER x86_64-conda-linux-gnu-g++ HINTS ${environment}/bin REQUIRED)

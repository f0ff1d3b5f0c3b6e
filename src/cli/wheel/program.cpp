// The program as a library, which starter.cpp loads once it has loaded the user's PyTorch.
#include "cli/cli.h"

extern "C" __attribute__((visibility("default"))) int squall_main(int argc, char** argv) {
  squall::skip_library_destructors();
  return squall::run_cli({argv + 1, argv + argc});
}

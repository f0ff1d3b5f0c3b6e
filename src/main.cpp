#include "cli/cli.h"

int main(int argc, char** argv) {
  squall::skip_library_destructors();
  return squall::run_cli({argv + 1, argv + argc});
}

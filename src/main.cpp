#include "cli/cli.h"

int main(int argc, char** argv) { return squall::run_cli({argv + 1, argv + argc}); }

#include <gtest/gtest.h>

#include <cstdlib>

#include "base/log.h"
#include "engine/device/runtime.h"

int main(int argc, char** argv) {
  setenv("RC_PARAMS", "seed=1 max_success=30", /*replace=*/0);
  squall::start_logging(squall::LogLevel::kError);
  squall::start_kernels(2);
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}

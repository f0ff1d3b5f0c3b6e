#include "serve/http/gate.h"

#include "support/bad_input.h"

namespace squall {
namespace {

TEST(Gate, KnowsLoopbackByAddressAndNotByPrefix) {
  for (const char* host : {"localhost", "LOCALHOST", "127.0.0.1", "127.8.9.10", "::1"})
    EXPECT_TRUE(is_loopback_host(host)) << host;
  for (const char* host :
       {"", "0.0.0.0", "::", "128.0.0.1", "127.0.0.1.example.com", "localhost.example.com"})
    EXPECT_FALSE(is_loopback_host(host)) << host;
}

TEST(Gate, TakesAHostWithAPortInEitherFamily) {
  const Gate gate({});
  EXPECT_FALSE(gate.check({.host = "[::1]:8080"}, false));
  EXPECT_FALSE(gate.check({.host = "127.0.0.1:8080"}, false));
  EXPECT_TRUE(gate.check({.host = "[::2]:8080"}, true));
  EXPECT_TRUE(gate.check({.host = "localhost:8080", .origin = "http://localhost:3000"}, true));
}

TEST(Gate, OpensAnotherAddressOnlyWithAToken) {
  expect_rejected([] { const Gate gate({.host = "0.0.0.0"}); }, {"'0.0.0.0'", "token"});
  const TestFile file("token", "0123456789abcdef\n");
  const Gate gate({.host = "0.0.0.0", .token_file = file.path()});
  EXPECT_FALSE(
      gate.check({.host = "example.com", .authorization = "bearer 0123456789abcdef"}, false));
  EXPECT_TRUE(gate.check({.host = "localhost", .authorization = "0123456789abcdef"}, false));
  EXPECT_TRUE(gate.check({.host = "localhost", .authorization = "Bearer "}, false));
}

}  // namespace
}  // namespace squall

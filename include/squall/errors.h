#pragma once

#include <stdexcept>

namespace squall {

/// The user's files or options are wrong. The program exits with 2.
class [[gnu::visibility("default")]] InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The input was acceptable and the work failed. The program exits with 1.
class [[gnu::visibility("default")]] RunError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Another rank stopped answering. The first cause is usually that rank's.
class [[gnu::visibility("default")]] PeerError : public RunError {
 public:
  using RunError::RunError;
};

}  // namespace squall

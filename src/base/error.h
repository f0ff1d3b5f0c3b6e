#pragma once

#include <fmt/format.h>

#include <source_location>
#include <string>
#include <string_view>
#include <utility>

#include "squall/errors.h"

namespace squall {

/// The job stopped in good order for a signal. The program exits with 128 plus its number.
class Interrupted : public RunError {
 public:
  Interrupted(int signal, const std::string& message) : RunError(message), signal(signal) {}
  int signal;
};

template <typename... Args>
[[noreturn]] void reject(fmt::format_string<Args...> format, Args&&... args) {
  throw InputError(fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw RunError(fmt::format(format, std::forward<Args>(args)...));
}

/// What errno says, in words.
std::string system_message();

[[noreturn]] void fail_invariant(std::string_view what, std::source_location where);

/// Checks one of Squall's own invariants, in every build.
inline void ensure(bool holds, std::string_view what,
                   std::source_location where = std::source_location::current()) {
  if (!holds) [[unlikely]] {
    fail_invariant(what, where);
  }
}

}  // namespace squall

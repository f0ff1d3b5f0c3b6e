#include "base/error.h"

#include <cerrno>
#include <system_error>

namespace squall {

std::string system_message() { return std::generic_category().message(errno); }

void fail_invariant(std::string_view what, std::source_location where) {
  fail("internal error: expected that {} ({}:{})", what, where.file_name(), where.line());
}

}  // namespace squall

// GCC 14's objects refer to three functions that an old libstdc++ lacks. Taking them from the
// static libstdc++ would bring a second copy of the streams and of the exception machinery with
// them.
#include <cxxabi.h>

#include <cstdlib>
#include <exception>
#include <ios>

namespace {
/// An old library leaves it to its users to set up the standard streams.
const std::ios_base::Init kStreams;  // NOLINT(bugprone-throwing-static-initialization)
}  // namespace

void library_init() asm("_ZSt21ios_base_library_initv");
void library_init() {}

[[noreturn]] void call_terminate(void* exception) noexcept asm("__cxa_call_terminate");
void call_terminate(void* exception) noexcept {
  if (exception != nullptr) abi::__cxa_begin_catch(exception);
  std::terminate();
}

[[noreturn]] void terminate_with(void (*handler)()) noexcept
    asm("_ZN10__cxxabiv111__terminateEPFvvE");
void terminate_with(void (*handler)()) noexcept {
  handler();
  std::abort();
}

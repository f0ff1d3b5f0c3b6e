#pragma once

#include "base/error.h"

namespace squall {

/// Why a request gets no answer. Any other InputError counts as `kMalformed`.
enum class Fault : uint8_t {
  kMalformed,
  kUnknownId,
  kTooLarge,
  /// The nodes or edges that were sent do not make a graph of this schema.
  kBadGraph,
  kMissingFeature,
  // Only GraphStorm's protocol has these three.
  kNoTargets,
  kTargetType,
  kWrongTask
};

class Refusal : public InputError {
 public:
  Refusal(Fault fault, const std::string& message) : InputError(message), fault(fault) {}

  int http_status() const {
    if (fault == Fault::kUnknownId) return 404;
    return fault == Fault::kTooLarge ? 413 : 400;
  }

  Fault fault;
};

template <typename... Args>
[[noreturn]] void refuse(Fault fault, fmt::format_string<Args...> format, Args&&... args) {
  throw Refusal(fault, fmt::format(format, std::forward<Args>(args)...));
}

/// Refuses a request for which `what` would hold too many numbers. A small one can ask for a lot.
inline void limit_numbers(int64_t count, std::string_view what) {
  constexpr int64_t kMost = 1 << 23;
  if (count <= kMost) return;
  refuse(Fault::kTooLarge, "{} would hold {} numbers, and the limit is {}. Ask for fewer at once.",
         what, count, kMost);
}

/// Calls `work`, and gives this `fault` to any InputError that has none.
auto blaming(Fault fault, const auto& work) {
  try {
    return work();
  } catch (const Refusal&) {
    throw;
  } catch (const InputError& error) {
    throw Refusal(fault, error.what());
  }
}

}  // namespace squall

#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

namespace squall {

enum class LogLevel : uint8_t { kDebug, kInfo, kWarning, kError };

/// Sends messages of `level` and above to standard error, and appends them to `file` if named.
void start_logging(LogLevel level, const std::string& file = {});

bool is_logged(LogLevel level);
void log_text(LogLevel level, std::string_view text);

template <typename... Args>
void log_debug(fmt::format_string<Args...> format, Args&&... args) {
  log_text(LogLevel::kDebug, fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
void log_info(fmt::format_string<Args...> format, Args&&... args) {
  log_text(LogLevel::kInfo, fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
void log_warning(fmt::format_string<Args...> format, Args&&... args) {
  log_text(LogLevel::kWarning, "warning: " + fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace squall

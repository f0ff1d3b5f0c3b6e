// Arrow reports failures in return values. These functions turn them into Squall's exceptions.
#pragma once

#include <arrow/result.h>
#include <arrow/status.h>

#include <string_view>

#include "base/error.h"

namespace squall {

inline void check_read(const arrow::Status& status, std::string_view file) {
  if (!status.ok()) reject("cannot read {}: {}", file, status.message());
}

template <typename T>
T check_read(arrow::Result<T> result, std::string_view file) {
  check_read(result.status(), file);
  return std::move(result).ValueUnsafe();
}

inline void check_write(const arrow::Status& status, std::string_view file) {
  if (!status.ok()) fail("cannot write {}: {}", file, status.message());
}

template <typename T>
T check_write(arrow::Result<T> result, std::string_view file) {
  check_write(result.status(), file);
  return std::move(result).ValueUnsafe();
}

}  // namespace squall

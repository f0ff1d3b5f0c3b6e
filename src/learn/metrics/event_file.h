#pragma once

#include <string>

#include "formats/files/files.h"

namespace squall {

/// A new file of scalars for TensorBoard. Each is written at once.
class EventFile {
 public:
  explicit EventFile(const std::filesystem::path& folder);
  void add(const std::string& tag, double value, int64_t step);

 private:
  void write_event(const std::string& fields);
  OutputFile file_;
};

}  // namespace squall

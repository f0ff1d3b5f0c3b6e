// What the tests of readers share: files as people save them, and a check of the message that a
// wrong one gets.
#pragma once

#include <gmock/gmock.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "squall/errors.h"

namespace squall {

/// A file that is removed with this object. Those of one process lie in one folder.
class TestFile {
 public:
  TestFile(const std::string& name, std::string_view bytes)
      : path_(std::filesystem::path(testing::TempDir()) /
              ("squall-test-" + std::to_string(getpid())) / name) {
    std::filesystem::create_directories(path_.parent_path());
    std::ofstream(path_, std::ios::binary) << bytes;
  }
  ~TestFile() {
    std::error_code still_in_use;
    std::filesystem::remove(path_, still_in_use);
    std::filesystem::remove(path_.parent_path(), still_in_use);
  }
  TestFile(const TestFile&) = delete;
  TestFile& operator=(const TestFile&) = delete;

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

inline std::string with_utf8_mark(const std::string& text) { return "\xef\xbb\xbf" + text; }

/// Converts Latin-1 text to little-endian UTF-16 with a byte-order mark.
inline std::string as_utf16(const std::string& text) {
  std::string bytes = "\xff\xfe";
  for (const char letter : text) bytes += {letter, '\0'};
  return bytes;
}

/// Expects an InputError, which the program turns into exit status 2. Its message must be one line
/// that holds each of the fragments.
inline void expect_rejected(const std::function<void()>& action,
                            const std::vector<std::string>& fragments) {
  try {
    action();
    ADD_FAILURE() << "expected an error that says " << testing::PrintToString(fragments);
  } catch (const InputError& error) {
    const std::string message = error.what();
    EXPECT_THAT(message, testing::Not(testing::HasSubstr("\n")));
    for (const std::string& fragment : fragments) {
      EXPECT_THAT(message, testing::HasSubstr(fragment));
    }
  }
}

}  // namespace squall

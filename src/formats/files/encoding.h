#pragma once

#include <iconv.h>

#include <filesystem>
#include <string>
#include <string_view>

namespace squall {

/// Turns a text file's bytes into UTF-8, piece by piece, and drops a byte-order mark. UTF-16 is
/// told from the first bytes. In other files, a byte that is not valid UTF-8 is read as
/// Windows-1252, which is what spreadsheets on Windows save.
class TextDecoder {
 public:
  explicit TextDecoder(std::filesystem::path file) : file_(std::move(file)) {}
  ~TextDecoder();
  TextDecoder(const TextDecoder&) = delete;
  TextDecoder& operator=(const TextDecoder&) = delete;

  /// Decodes the next piece. An empty piece marks the end of the file.
  std::string decode(std::string_view bytes);

 private:
  void choose_encoding();
  size_t convert(std::string_view bytes, std::string& out);

  std::filesystem::path file_;
  std::string pending_;
  iconv_t converter_ = nullptr;
  bool utf16_ = false;
};

bool is_utf8(std::string_view text);

/// Turns every line end into \n, and the no-break spaces that come with text pasted from a web page
/// into plain spaces.
std::string with_plain_spaces(std::string_view text);

/// A whole configuration file as UTF-8. `role` says what the file is for, in errors.
std::string read_text_file(const std::filesystem::path& file, std::string_view role);

}  // namespace squall

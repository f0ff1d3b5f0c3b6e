// Decodes text of unknown encoding into UTF-8, piece by piece. UTF-16 is recognised by its byte
// order mark or by a zero in the first two bytes. In any other file, valid UTF-8 passes through,
// and each byte that is not valid is read as Windows-1252. A character that is cut off at the end
// of a piece waits for the next piece.
#include "formats/files/encoding.h"

#include <cerrno>
#include <cstdint>
#include <cstring>
#include <fstream>

#include "base/error.h"
#include "base/text.h"
#include "formats/files/files.h"

namespace squall {
namespace {

constexpr size_t kLargestConfigBytes = size_t{64} << 20;

/// The length of the UTF-8 character that starts `text`; 0 if invalid, -1 if cut short.
int character_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return 1;
  if (lead < 0xc2 || lead > 0xf4) return 0;
  const size_t length = 2 + (lead >= 0xe0 ? 1 : 0) + (lead >= 0xf0 ? 1 : 0);
  for (size_t i = 1; i < length; ++i) {
    if (i == text.size()) return -1;
    if ((static_cast<unsigned char>(text[i]) & 0xc0) != 0x80) return 0;
  }
  // These are the overlong encodings, the surrogates and the numbers past Unicode's last, none of
  // which is valid UTF-8.
  const auto second = static_cast<unsigned char>(text[1]);
  const bool is_wrong = (lead == 0xe0 && second < 0xa0) || (lead == 0xed && second > 0x9f) ||
                        (lead == 0xf0 && second < 0x90) || (lead == 0xf4 && second > 0x8f);
  return is_wrong ? 0 : static_cast<int>(length);
}

size_t valid_utf8_prefix(std::string_view text) {
  size_t at = 0;
  while (at < text.size()) {
    const int length = character_length(text.substr(at));
    if (length <= 0) break;
    at += length;
  }
  return at;
}

}  // namespace

bool is_utf8(std::string_view text) { return valid_utf8_prefix(text) == text.size(); }

TextDecoder::~TextDecoder() {
  if (converter_ != nullptr) iconv_close(converter_);
}

void TextDecoder::choose_encoding() {
  const char* encoding = "WINDOWS-1252";
  const bool has_pair = pending_.size() >= 2;
  if (pending_.starts_with("\xff\xfe") || (has_pair && pending_[0] != 0 && pending_[1] == 0)) {
    encoding = "UTF-16LE";
  } else if (pending_.starts_with("\xfe\xff") || (has_pair && pending_[0] == 0)) {
    encoding = "UTF-16BE";
  }
  utf16_ = encoding[0] == 'U';
  for (const std::string_view mark : {"\xff\xfe", "\xfe\xff", "\xef\xbb\xbf"}) {
    if (pending_.starts_with(mark)) pending_.erase(0, mark.size());
  }
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<intptr_t>(converter) == -1) fail("cannot decode {} text", encoding);
  converter_ = converter;
}

size_t TextDecoder::convert(std::string_view bytes, std::string& out) {
  std::string input(bytes);
  std::string output(bytes.size() * 3, '\0');
  char* from = input.data();
  char* to = output.data();
  size_t from_left = input.size();
  size_t to_left = output.size();
  if (iconv(converter_, &from, &from_left, &to, &to_left) == SIZE_MAX && errno != EINVAL) {
    reject("{} is not text in UTF-8, UTF-16 or Windows-1252", file_.string());
  }
  out.append(output.data(), to);
  return input.size() - from_left;
}

std::string TextDecoder::decode(std::string_view bytes) {
  const bool at_end = bytes.empty();
  pending_.append(bytes);
  if (converter_ == nullptr) {
    if (pending_.size() < 4 && !at_end) return {};
    choose_encoding();
  }
  std::string out;
  std::string_view rest = pending_;
  if (utf16_) rest.remove_prefix(convert(rest, out));
  while (!utf16_ && !rest.empty()) {
    const size_t valid = valid_utf8_prefix(rest);
    out.append(rest.substr(0, valid));
    rest.remove_prefix(valid);
    if (rest.empty() || (character_length(rest) < 0 && !at_end)) break;
    rest.remove_prefix(convert(rest.substr(0, 1), out));
  }
  if (at_end && !rest.empty()) reject("{} ends in the middle of a character", file_.string());
  pending_ = std::string(rest);
  return out;
}

std::string with_plain_spaces(std::string_view text) {
  return replace_all(replace_all(replace_all(text, "\r\n", "\n"), "\r", "\n"), "\u00a0", " ");
}

std::string read_text_file(const std::filesystem::path& file, std::string_view role) {
  require_file(file, role);
  std::ifstream stream(file, std::ios::binary);
  if (!stream) reject("cannot read {} {}: {}", role, file.string(), system_message());
  TextDecoder decoder(file);
  std::string text;
  std::string piece(size_t{1} << 16, '\0');
  do {
    stream.read(piece.data(), static_cast<std::streamsize>(piece.size()));
    text += decoder.decode(std::string_view(piece).substr(0, stream.gcount()));
    if (text.size() > kLargestConfigBytes) {
      reject("{} {} is larger than the limit of {} MiB", role, file.string(),
             kLargestConfigBytes >> 20);
    }
  } while (stream.gcount() > 0);
  return text;
}

}  // namespace squall

#include "formats/files/fingerprint.h"

#include <fmt/format.h>

#include <fstream>

#include "base/hash.h"

namespace squall {

std::string file_fingerprint(const std::filesystem::path& file) {
  std::error_code absent;
  if (!std::filesystem::is_regular_file(file, absent)) return "";
  std::ifstream stream(file, std::ios::binary);
  Hasher hasher;
  for (std::string piece(1 << 18, 0); stream;) {
    piece.resize(stream.read(piece.data(), std::ssize(piece)).gcount());
    hasher.add(std::as_bytes(std::span(piece)));
  }
  return stream.eof() ? fmt::format("{:016x}", hasher.result()) : "";
}

}  // namespace squall

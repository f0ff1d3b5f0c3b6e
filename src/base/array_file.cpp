#include "base/array_file.h"

#include <array>
#include <bit>
#include <cstring>

#include "base/hash.h"
#include "base/json.h"

namespace squall {
namespace {

static_assert(std::endian::native == std::endian::little, "the files are little-endian");

constexpr std::string_view kMagic = "SQUALLA1";
constexpr int64_t kAlignmentBytes = 64;
// Whole, aligned blocks let the page cache hold the file in huge pages.
constexpr size_t kBlockBytes = size_t{4} << 20;

struct Trailer {
  int64_t index_offset;
  uint64_t index_hash;
  std::array<char, 8> magic;
};

}  // namespace

ArrayWriter::ArrayWriter(const std::filesystem::path& file) : file_(file), block_(kBlockBytes) {
  write(std::as_bytes(std::span(kMagic)));
}

void ArrayWriter::flush() {
  const auto used = std::span(block_).first(block_used_);
  hash_ = hash_bytes(used, hash_);
  file_.write(used);
  block_used_ = 0;
}

void ArrayWriter::write(std::span<const std::byte> bytes) {
  position_ += std::ssize(bytes);
  while (!bytes.empty()) {
    const size_t taken = std::min(bytes.size(), kBlockBytes - block_used_);
    std::memcpy(block_.data() + block_used_, bytes.data(), taken);
    block_used_ += taken;
    bytes = bytes.subspan(taken);
    if (block_used_ == kBlockBytes) flush();
  }
}

void ArrayWriter::begin(std::string name, DType dtype, int64_t width) {
  constexpr std::array<std::byte, kAlignmentBytes> kPadding{};
  write(std::span(kPadding).first(-position_ & (kAlignmentBytes - 1)));
  entries_.push_back({std::move(name), dtype, width, position_});
}

void ArrayWriter::append(std::span<const std::byte> bytes) {
  entries_.back().bytes += std::ssize(bytes);
  write(bytes);
}

uint64_t ArrayWriter::finish() {
  Json index = Json::array();
  for (const Entry& entry : entries_) {
    const int64_t row_bytes = entry.width * size_of(entry.dtype);
    ensure(row_bytes > 0 && entry.bytes % row_bytes == 0, "an array has whole rows");
    index.push_back({{"name", entry.name},
                     {"dtype", name_of(entry.dtype)},
                     {"rows", entry.bytes / row_bytes},
                     {"width", entry.width},
                     {"offset", entry.offset}});
  }
  const std::string text = index.dump();
  Trailer trailer{position_, hash_bytes(std::as_bytes(std::span(text))), {}};
  std::ranges::copy(kMagic, trailer.magic.begin());
  write(std::as_bytes(std::span(text)));
  write(std::as_bytes(std::span(&trailer, 1)));
  flush();
  return hash_;
}

ArrayFile::ArrayFile(const std::filesystem::path& file)
    : path_(file), mapping_(Mapping::of_file(file)) {
  const std::span<const std::byte> bytes = mapping_.bytes();
  if (bytes.size() < kMagic.size() + sizeof(Trailer)) reject_as_damaged("it is too short");
  const int64_t index_end = std::ssize(bytes) - int64_t{sizeof(Trailer)};
  Trailer trailer{};
  std::memcpy(&trailer, bytes.data() + index_end, sizeof(Trailer));
  if (!std::ranges::equal(trailer.magic, kMagic) || trailer.index_offset < 0 ||
      trailer.index_offset > index_end) {
    reject_as_damaged("its end is missing");
  }
  const auto text = bytes.subspan(trailer.index_offset, index_end - trailer.index_offset);
  if (hash_bytes(text) != trailer.index_hash) reject_as_damaged("its index has changed");
  try {
    const auto* characters = reinterpret_cast<const char*>(text.data());
    for (const Json& entry : Json::parse(characters, characters + text.size())) {
      const auto dtype = find_dtype(entry.at("dtype").get<std::string>());
      const int64_t rows = entry.at("rows"), width = entry.at("width"), offset = entry.at("offset");
      if (!dtype || rows < 0 || width < 1 || offset < 0 || offset % kAlignmentBytes != 0 ||
          offset > trailer.index_offset ||
          rows > (trailer.index_offset - offset) / size_of(*dtype) / width) {
        reject_as_damaged("an array lies outside it");
      }
      arrays_[entry.at("name")] = {*dtype, rows, width, bytes.data() + offset};
    }
  } catch (const Json::exception& error) {
    reject_as_damaged(json_message(error));
  }
}

Array ArrayFile::get(const std::string& name, DType dtype, int64_t rows, int64_t width) const {
  const auto found = arrays_.find(name);
  if (found == arrays_.end()) reject_as_damaged(fmt::format("it has no array '{}'", name));
  const Array& array = found->second;
  if (array.dtype != dtype || array.width != width || (rows >= 0 && array.rows != rows)) {
    reject_as_damaged(fmt::format("array '{}' is {} x {} {}, not {} x {} {}", name, array.rows,
                                  array.width, name_of(array.dtype), rows < 0 ? array.rows : rows,
                                  width, name_of(dtype)));
  }
  return array;
}

void ArrayFile::reject_as_damaged(std::string_view reason) const {
  reject("{} is damaged: {}", path_.string(), reason);
}

}  // namespace squall

#include "engine/transformer/vector_journal.h"

#include <unistd.h>

#include "base/error.h"
#include "base/hash.h"
#include "formats/files/claims.h"

namespace squall {

namespace fs = std::filesystem;

namespace {

constexpr std::string_view kMagic = "SQUALLJ1";

struct Header {
  uint64_t key, size_bytes, hash;
};

auto bytes_of(Header& header) { return std::as_writable_bytes(std::span(&header, 1)); }

}  // namespace

VectorJournal::VectorJournal(fs::path file, double seconds)
    : path_(std::move(file)),
      claim_(claim_file(path_, "the file of embedded texts", seconds)),
      output_(path_, /*append=*/true) {
  const auto size = static_cast<int64_t>(fs::file_size(path_));
  std::string start(std::min<size_t>(size, kMagic.size()), '\0');
  if (!read(0, std::as_writable_bytes(std::span(start))) || !kMagic.starts_with(start))
    reject("{} is not Squall's, so it is left alone. Remove it.", path_.string());
  end_ = start == kMagic ? std::ssize(kMagic) : 0;
  for (Header header{}; end_ > 0 && read(end_, bytes_of(header));) {
    if (header.size_bytes > size - end_ - sizeof header) break;
    places_[header.key] = end_;
    end_ += static_cast<int64_t>(sizeof header + header.size_bytes);
  }
  fs::resize_file(path_, end_);
  if (end_ == 0) output_.write(kMagic);
  end_ = std::max(end_, std::ssize(kMagic));
}

VectorJournal::~VectorJournal() {
  std::error_code ignored;
  if (places_.empty()) fs::remove(path_, ignored);
}

Matrix VectorJournal::encode(const Transformer& transformer, const std::string& recipe,
                             const TokenLists& texts, const std::function<void(int64_t)>& advance) {
  const auto hash = [](const auto& values, uint64_t seed) {
    return hash_bytes(std::as_bytes(std::span(values)), seed);
  };
  const uint64_t key = hash(texts.tokens, hash(texts.offsets, hash(recipe, 0)));
  Matrix vectors = Matrix::allocate(texts.size(), transformer.model.width);
  if (find(key, vectors.values())) {
    ++found_;
    advance(std::ssize(texts.tokens));
    return vectors;
  }
  vectors = transformer.encode(texts, advance);
  add(key, vectors.values());
  return vectors;
}

bool VectorJournal::read(int64_t place, std::span<std::byte> bytes) const {
  return pread(claim_.get(), bytes.data(), bytes.size(), place) == std::ssize(bytes);
}

bool VectorJournal::find(uint64_t key, std::span<float> values) const {
  const auto place = places_.find(key);
  const auto bytes = std::as_writable_bytes(values);
  Header header{};
  return place != places_.end() && read(place->second, bytes_of(header)) &&
         header.size_bytes == bytes.size() && read(place->second + int64_t{sizeof header}, bytes) &&
         header.hash == hash_bytes(bytes, key);
}

void VectorJournal::add(uint64_t key, std::span<const float> values) {
  const auto bytes = std::as_bytes(values);
  Header header{key, bytes.size(), hash_bytes(bytes, key)};
  output_.write(bytes_of(header));
  output_.write(bytes);
  places_[key] = end_;
  end_ += static_cast<int64_t>(sizeof header + bytes.size());
}

}  // namespace squall

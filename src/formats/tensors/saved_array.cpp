#include "formats/tensors/saved_array.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <fstream>
#include <numeric>

namespace squall {
namespace {

using Kind = NumberType::Kind;

constexpr int64_t kPieceBytes = 1 << 18;
constexpr int64_t kMostNumbers = int64_t{1} << 48;

template <typename T>
void widen(const std::byte* from, std::span<double> to) {
  for (double& number : to) {
    T value;
    std::memcpy(&value, from, sizeof value);
    from += sizeof value;
    number = static_cast<double>(value);
  }
}

template <typename Signed>
void widen_integers(Kind kind, const std::byte* from, std::span<double> to) {
  kind == Kind::kSigned ? widen<Signed>(from, to) : widen<std::make_unsigned_t<Signed>>(from, to);
}

}  // namespace

void skip_bytes(const ReadBytes& read, int64_t count) {
  Buffer<std::byte> piece(std::min(count, kPieceBytes));
  for (; count > 0; count -= kPieceBytes)
    read(std::span(piece).first(std::min(count, kPieceBytes)));
}

std::string read_string(const ReadBytes& read, int64_t count) {
  std::string bytes;
  while (std::ssize(bytes) < count) {
    const size_t done = bytes.size();
    bytes.resize(std::min<int64_t>(count, std::ssize(bytes) + kPieceBytes));
    read(std::as_writable_bytes(std::span(bytes).subspan(done)));
  }
  return bytes;
}

ReadBytes stream_of(std::shared_ptr<const std::string> bytes) {
  return [bytes = std::move(bytes), at = size_t{0}](std::span<std::byte> to) mutable {
    ensure(to.size() <= bytes->size() - at, "a stream is not read past its end");
    std::copy_n(reinterpret_cast<const std::byte*>(bytes->data()) + at, to.size(), to.data());
    at += to.size();
  };
}

ReadBytes stream_of_file(const std::filesystem::path& file, int64_t first) {
  const auto input = std::make_shared<std::ifstream>(file, std::ios::binary);
  if (!input->seekg(first)) reject("cannot read {}: {}", file.string(), system_message());
  return [=](std::span<std::byte> to) {
    if (!input->read(reinterpret_cast<char*>(to.data()), std::ssize(to)))
      reject("{} is cut short, or cannot be read", file.string());
  };
}

DType NumberType::stored() const {
  if (kind == Kind::kBrainFloat) return DType::kFloat32;
  if (kind == Kind::kFloat) {
    if (bytes == 2) return DType::kFloat16;
    return bytes == 4 ? DType::kFloat32 : DType::kFloat64;
  }
  const int64_t needed = kind == Kind::kUnsigned ? 2 * bytes : bytes;
  if (needed == 1) return DType::kInt8;
  return needed <= 4 ? DType::kInt32 : DType::kInt64;
}

void SavedArray::check() const {
  const bool known = type.kind == Kind::kBrainFloat
                         ? type.bytes == 2
                         : std::has_single_bit(static_cast<uint64_t>(type.bytes)) &&
                               type.bytes <= 8 && (type.is_integer() || type.bytes > 1);
  if (!known) reject("{} has a type of number that Squall does not read", place);
  int64_t count = 1;
  for (const int64_t size : shape) {
    if (size < 0 || size > kMostNumbers / count)
      reject("{} is damaged: its shape is impossible", place);
    count *= std::max<int64_t>(1, size);
  }
}

int64_t SavedArray::width() const {
  if (shape.empty()) return 1;
  return std::accumulate(shape.begin() + 1, shape.end(), int64_t{1}, std::multiplies());
}

void to_doubles(NumberType type, const std::byte* from, std::span<double> to) {
  if (type.kind == Kind::kFloat) return to_doubles(type.stored(), from, std::ssize(to), to.data());
  if (type.bytes == 1) return widen_integers<int8_t>(type.kind, from, to);
  if (type.bytes == 4) return widen_integers<int32_t>(type.kind, from, to);
  if (type.bytes == 8) return widen_integers<int64_t>(type.kind, from, to);
  widen_integers<int16_t>(type.kind, from, to);
  if (type.kind != Kind::kBrainFloat) return;
  for (double& number : to) number = std::bit_cast<float>(static_cast<uint32_t>(number) << 16);
}

void read_floats(const SavedArray& array, std::span<float> values) {
  if (array.type == NumberType{Kind::kFloat, 4})
    return array.open()(std::as_writable_bytes(values));
  NumberReader reader(array);
  for (float& value : values) value = static_cast<float>(reader.next());
}

NumberReader::NumberReader(const SavedArray& array)
    : place_(array.place),
      type_(array.type),
      read_(array.open()),
      left_(array.rows() * array.width()) {}

void NumberReader::refill() {
  if (left_ == 0) reject("{} is damaged: it has too few numbers", place_);
  values_.resize(std::min(left_, kPieceBytes / 8));
  Buffer<std::byte> bytes(values_.size() * type_.bytes);
  read_(bytes);
  to_doubles(type_, bytes.data(), values_);
  left_ -= std::ssize(values_);
  at_ = 0;
}

int64_t NumberReader::next_below(int64_t bound) { return to_index(next(), bound, place_); }

int64_t to_index(double value, int64_t bound, std::string_view place) {
  if (value >= 0 && value < static_cast<double>(bound)) {
    const auto index = static_cast<int64_t>(value);
    if (static_cast<double>(index) == value) return index;
  }
  reject("{} holds {}, where a whole number from 0 to {} belongs", place, value, bound - 1);
}

}  // namespace squall

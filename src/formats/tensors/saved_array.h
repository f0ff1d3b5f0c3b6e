// An array in another program's file: DGL's, PyTorch's or NumPy's. It is read as a stream.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/buffer.h"
#include "formats/arrays/array.h"

namespace squall {

/// Fills the span with the next bytes of a stream. Rejects a stream that has too few.
using ReadBytes = std::function<void(std::span<std::byte>)>;

void skip_bytes(const ReadBytes& read, int64_t count);

/// Reads `count` bytes. Memory is taken only as they arrive, so a false `count` does no harm.
std::string read_string(const ReadBytes& read, int64_t count);

/// Makes a stream over `bytes`. The caller must not read past their end.
ReadBytes stream_of(std::shared_ptr<const std::string> bytes);

/// Makes a stream over a file, from its byte `first` on.
ReadBytes stream_of_file(const std::filesystem::path& file, int64_t first);

struct NumberType {
  enum class Kind : uint8_t { kSigned, kUnsigned, kFloat, kBrainFloat };
  Kind kind = Kind::kSigned;
  int64_t bytes = 8;

  bool operator==(const NumberType&) const = default;
  bool is_integer() const { return kind <= Kind::kUnsigned; }

  /// The `DType` in which Squall stores numbers of this type.
  DType stored() const;
};

struct SavedArray {
  std::string name;
  /// Names the file and the array, for error messages.
  std::string place;
  NumberType type;
  std::vector<int64_t> shape;
  /// Whether the values are stored column by column. It is only ever set for a matrix.
  bool column_major = false;
  std::function<ReadBytes()> open;

  /// Rejects an unknown type or an impossible shape. The other members assume that it has passed.
  void check() const;

  int64_t rows() const { return shape.empty() ? 1 : shape.front(); }
  int64_t width() const;
  int64_t size_bytes() const { return rows() * width() * type.bytes; }
};

void to_doubles(NumberType type, const std::byte* from, std::span<double> to);

/// Reads all of an array's numbers, in the order in which they are stored.
void read_floats(const SavedArray& array, std::span<float> values);

/// Takes an array's numbers in the order in which they are stored.
class NumberReader {
 public:
  explicit NumberReader(const SavedArray& array);

  double next() {
    if (at_ == values_.size()) refill();
    return values_[at_++];
  }

  /// Takes the next number, and rejects it unless it is a whole number from 0 to `bound` - 1.
  int64_t next_below(int64_t bound);

 private:
  void refill();

  std::string place_;
  NumberType type_;
  ReadBytes read_;
  int64_t left_;
  Buffer<double> values_;
  size_t at_ = 0;
};

/// Rejects a number that is not one of 0 to `bound` - 1.
int64_t to_index(double value, int64_t bound, std::string_view place);

}  // namespace squall

#pragma once

#include "formats/files/files.h"

namespace squall {

/// Writes one tensor as torch.save would, without holding it in memory.
class TorchWriter {
 public:
  /// The tensor has rows of `width` floats. If `width` is zero, it is a vector of `int64` instead.
  TorchWriter(std::filesystem::path file, int64_t width);

  void append(std::span<const std::byte> bytes);

  /// Writes the file, which does not appear until this is called.
  void finish();

 private:
  std::filesystem::path file_, numbers_file_;
  OutputFile numbers_;
  int64_t width_, bytes_ = 0;
};

}  // namespace squall

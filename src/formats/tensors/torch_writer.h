#pragma once

#include "formats/files/files.h"

namespace squall {

/// Writes one tensor as torch.save would, without holding it in memory.
class TorchWriter {
 public:
  /// Rows of `width` floats or, if that is zero, a vector of `int64`.
  TorchWriter(std::filesystem::path file, int64_t width);

  void append(std::span<const std::byte> bytes);

  /// The file appears only now.
  void finish();

 private:
  std::filesystem::path file_, numbers_file_;
  OutputFile numbers_;
  int64_t width_, bytes_ = 0;
};

}  // namespace squall

#pragma once

#include <arrow/io/type_fwd.h>
#include <arrow/util/type_fwd.h>

#include <memory>
#include <string>

#include "formats/files/encoding.h"

namespace squall {

/// A text file as UTF-8, unpacked if it is gzipped.
class TextInput {
 public:
  explicit TextInput(std::string path);

  /// Appends the next piece of the file to `text`. Returns false once the file has ended.
  bool read_into(std::string& text);

  /// The share of the file's bytes that have been read.
  double share() const;

 private:
  std::string path_;
  std::shared_ptr<arrow::io::ReadableFile> file_;
  std::shared_ptr<arrow::util::Codec> codec_;
  std::shared_ptr<arrow::io::InputStream> bytes_;
  TextDecoder decoder_;
  bool started_ = false;
};

}  // namespace squall

#include "formats/tables/text_input.h"

#include <arrow/buffer.h>
#include <arrow/io/compressed.h>
#include <arrow/io/file.h>
#include <arrow/util/compression.h>

#include "formats/tables/arrow_status.h"
#include "formats/tables/source.h"

namespace squall {

TextInput::TextInput(std::string path)
    : path_(std::move(path)),
      file_(check_read(arrow::io::ReadableFile::Open(path_), path_)),
      bytes_(file_),
      decoder_(path_) {
  const bool gzipped = check_read(file_->Read(2), path_)->ToString() == "\x1f\x8b";
  check_read(file_->Seek(0), path_);
  if (!gzipped) return;
  codec_ = check_read(arrow::util::Codec::Create(arrow::Compression::GZIP), path_);
  bytes_ = check_read(arrow::io::CompressedInputStream::Make(codec_.get(), file_), path_);
}

bool TextInput::read_into(std::string& text) {
  const auto buffer = check_read(bytes_->Read(kBatchBytes), path_);
  const std::string_view piece(*buffer);
  if (!std::exchange(started_, true)) {
    for (const auto& [start, name] : {std::pair("PAR1", "parquet"), std::pair("\x89HDF", "hdf5")}) {
      if (!piece.starts_with(start)) continue;
      reject("{} is not text; set its format's name to '{}'", path_, name);
    }
    if (piece.starts_with("PK\x03\x04")) {
      reject("{} is a workbook or a ZIP archive. Save the table as CSV.", path_);
    }
  }
  text += decoder_.decode(piece);
  return !piece.empty();
}

double TextInput::share() const {
  return double(check_read(file_->Tell(), path_) + 1) /
         double(check_read(file_->GetSize(), path_) + 1);
}

}  // namespace squall

#include "formats/tables/text_input.h"

#include <arrow/buffer.h>
#include <arrow/io/compressed.h>
#include <arrow/io/file.h>
#include <arrow/util/compression.h>
#include <lzma.h>
#include <zip.h>

#include "formats/tables/arrow_status.h"
#include "formats/tables/source.h"

namespace squall {
namespace {

std::optional<arrow::Compression::type> compression_of(std::string_view start,
                                                       std::string_view path) {
  // Hadoop's .deflate has too short a mark to tell it from text. Arrow's gzip codec reads it.
  if (start.starts_with("\x1f\x8b") || path.ends_with(".deflate")) return arrow::Compression::GZIP;
  if (start.starts_with("\x28\xb5\x2f\xfd")) return arrow::Compression::ZSTD;
  if (start.starts_with("\x04\x22\x4d\x18")) return arrow::Compression::LZ4_FRAME;
  if (start.starts_with("BZh") && (start.ends_with("1AY&SY") || start.ends_with("\x17rE8P\x90"))) {
    return arrow::Compression::BZ2;
  }
  return std::nullopt;
}

/// The one file in a ZIP archive.
BytePieces zip_pieces(const std::string& path) {
  const std::shared_ptr<zip_t> archive(zip_open(path.c_str(), ZIP_RDONLY, nullptr), zip_discard);
  if (!archive) reject("{} is not a whole ZIP archive", path);
  std::vector<zip_stat_t> files;
  for (int64_t index = 0; index < zip_get_num_entries(archive.get(), 0); ++index) {
    zip_stat_t entry{};
    if (zip_stat_index(archive.get(), index, 0, &entry) != 0) reject("{} is damaged", path);
    const std::string_view name = entry.name;
    if (!name.ends_with('/') && !name.starts_with("__MACOSX/")) files.push_back(entry);
  }
  if (files.size() != 1) {
    reject("{} is a workbook, or a ZIP archive of {} files. Save the table as CSV, or unpack it.",
           path, files.size());
  }
  zip_file_t* opened = zip_fopen_index(archive.get(), files.front().index, 0);
  if (opened == nullptr) reject("cannot read {}: {}", path, zip_strerror(archive.get()));
  const std::shared_ptr<zip_file_t> entry(opened, [archive](zip_file_t* one) { zip_fclose(one); });
  const auto done = std::make_shared<int64_t>(0);
  const auto next = [=] {
    std::string piece(kBatchBytes, '\0');
    const int64_t count = zip_fread(entry.get(), piece.data(), piece.size());
    if (count < 0) reject("cannot read {}: {}", path, zip_file_strerror(entry.get()));
    *done += count;
    piece.resize(count);
    return piece;
  };
  return {next, [done, size = files.front().size] { return double(*done + 1) / double(size + 1); }};
}

/// Unpacks xz, for which Arrow has no codec.
class XzPieces {
 public:
  XzPieces(std::shared_ptr<arrow::io::InputStream> file, std::string path)
      : file_(std::move(file)), path_(std::move(path)) {
    constexpr uint64_t kMostMemory = 1 << 28;
    if (lzma_stream_decoder(stream_.get(), kMostMemory, LZMA_CONCATENATED) != LZMA_OK)
      fail("cannot start to unpack {}", path_);
  }

  std::string operator()() {
    std::string piece(kBatchBytes, '\0');
    stream_->next_out = reinterpret_cast<uint8_t*>(piece.data());
    stream_->avail_out = piece.size();
    while (stream_->avail_out > 0 && status_ == LZMA_OK) {
      if (stream_->avail_in == 0) {
        packed_ = check_read(file_->Read(kBatchBytes), path_);
        stream_->next_in = packed_->data();
        stream_->avail_in = packed_->size();
      }
      status_ = lzma_code(stream_.get(), packed_->size() == 0 ? LZMA_FINISH : LZMA_RUN);
    }
    if (status_ == LZMA_MEMLIMIT_ERROR)
      reject("{} needs more than 256 MiB of memory to be unpacked. Unpack it first.", path_);
    if (status_ != LZMA_OK && status_ != LZMA_STREAM_END)
      reject("{} is damaged or cut short", path_);
    piece.resize(piece.size() - stream_->avail_out);
    return piece;
  }

 private:
  static void close(lzma_stream* stream) { lzma_end(std::unique_ptr<lzma_stream>(stream).get()); }

  std::shared_ptr<arrow::io::InputStream> file_;
  std::string path_;
  std::shared_ptr<lzma_stream> stream_{new lzma_stream{}, close};
  std::shared_ptr<arrow::Buffer> packed_;
  lzma_ret status_ = LZMA_OK;
};

BytePieces open_pieces(const std::string& path) {
  const auto file = check_read(arrow::io::ReadableFile::Open(path), path);
  const std::string start = check_read(file->Read(10), path)->ToString();
  check_read(file->Seek(0), path);
  if (start.starts_with("PK\x03\x04")) return zip_pieces(path);
  const auto share = [=] {
    return double(check_read(file->Tell(), path) + 1) /
           double(check_read(file->GetSize(), path) + 1);
  };
  if (start.starts_with("\3757zXZ")) return {XzPieces(file, path), share};
  std::shared_ptr<arrow::util::Codec> codec;
  std::shared_ptr<arrow::io::InputStream> stream = file;
  if (const auto compression = compression_of(start, path)) {
    codec = check_read(arrow::util::Codec::Create(*compression), path);
    stream = check_read(arrow::io::CompressedInputStream::Make(codec.get(), file), path);
  }
  return {[codec, stream, path] { return check_read(stream->Read(kBatchBytes), path)->ToString(); },
          share};
}

void require_text(std::string_view start, const std::string& path) {
  for (const auto& [mark, name] :
       {std::pair("PAR1\x15", "parquet"), std::pair("\x89HDF", "hdf5")}) {
    if (start.starts_with(mark))
      reject("{} is not text; set its format's name to '{}'", path, name);
  }
  if (start.starts_with("\xd0\xcf\x11\xe0"))
    reject("{} is a workbook. Save the table as CSV.", path);
  constexpr size_t kTarMarkAt = 257;
  if (start.size() > kTarMarkAt && start[kTarMarkAt - 1] == '\0' &&
      start.substr(kTarMarkAt).starts_with("ustar")) {
    reject("{} is a tar archive. Unpack it.", path);
  }
}

}  // namespace

TextInput::TextInput(const TableFile& file)
    : path_(file.path.string()), bytes_(open_pieces(path_)), decoder_(file.path, file.encoding) {}

bool TextInput::read_into(std::string& text) {
  const std::string piece = bytes_.next();
  if (!std::exchange(started_, true)) require_text(piece, path_);
  text += decoder_.decode(piece);
  return !piece.empty();
}

}  // namespace squall

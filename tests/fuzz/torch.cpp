#include <zip.h>

#include "formats/tensors/numpy_file.h"
#include "formats/tensors/safetensors.h"
#include "formats/tensors/torch_file.h"
#include "harness.h"

namespace {

/// An archive's checksums would stop nearly every change to what is in it. So bytes that are not an
/// archive themselves go into a sound one, beside a storage.
std::filesystem::path as_archive(const char* name, std::string_view bytes) {
  static const std::string storage(256, '\1');
  zip_source_t* memory = zip_source_buffer_create(nullptr, 0, 0, nullptr);
  zip_source_keep(memory);
  zip_t* archive = zip_open_from_source(memory, ZIP_TRUNCATE, nullptr);
  for (const auto& [entry, content] :
       {std::pair(name, bytes), std::pair("a/data/0", std::string_view(storage))}) {
    const auto index = zip_file_add(
        archive, entry, zip_source_buffer(archive, content.data(), content.size(), 0), 0);
    zip_set_file_compression(archive, index, ZIP_CM_STORE, 0);
  }
  zip_close(archive);
  std::string whole(bytes.size() + 4096, '\0');
  zip_source_open(memory);
  whole.resize(zip_source_read(memory, whole.data(), whole.size()));
  zip_source_free(memory);
  return squall::as_file(whole);
}

}  // namespace

void squall::try_input(std::string_view bytes) {
  if (bytes.starts_with("\x93NUM")) {
    if (const auto array = find_npz_array(as_archive("x.npy", bytes), "x")) read_numbers({*array});
    return;
  }
  if (bytes.size() > 8 && bytes[8] == '{') return read_numbers(read_safetensors(as_file(bytes)));
  // The format before archives starts with a pickle of one long number.
  const bool is_whole = bytes.starts_with("PK") || bytes.starts_with("\x80\x02\x8a");
  read_numbers(read_torch_file(is_whole ? as_file(bytes) : as_archive("a/data.pkl", bytes)));
}

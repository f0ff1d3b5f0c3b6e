// Since PyTorch 1.6, torch.save writes a ZIP archive with an entry for the pickle and one for each
// storage. Many published models are older. Their files hold five pickles, of which the fourth has
// the objects and the fifth lists the storages, and then each storage after its count of numbers.
#include "formats/tensors/torch_archive.h"

#include <fstream>

#include "base/text.h"
#include "formats/files/mapping.h"
#include "formats/tensors/pickle.h"
#include "formats/tensors/zip_file.h"

namespace squall {

namespace fs = std::filesystem;

namespace {

constexpr int64_t kLargestPickleBytes = 256 << 20;
constexpr std::string_view kOldStart = "\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.";

TorchArchive open_zip(const fs::path& file) {
  const ZipFile zip(file);
  TorchArchive archive;
  for (int entry = 0; entry < std::ssize(zip.entries()); ++entry) {
    const auto& [path, size] = zip.entries()[entry];
    const std::string name = path.substr(path.find('/') + 1);
    if (name.starts_with("data/")) archive.storages[name.substr(5)] = {size, zip.opener(entry)};
    if (name != "data.pkl" && name != "byteorder") continue;
    if (size > kLargestPickleBytes)
      reject("{}: {} is larger than {}", zip.path(), name, format_bytes(kLargestPickleBytes));
    std::string content = read_string(zip.open(entry), size);
    if (name == "byteorder" && content != "little")
      reject("{} was written on a big-endian machine", zip.path());
    if (name == "data.pkl") archive.pickle = std::move(content);
  }
  if (archive.pickle.empty()) reject("{} was not written by torch.save", zip.path());
  return archive;
}

/// The bytes of a number in each storage that the objects refer to.
std::map<std::string, int64_t> number_sizes(const Pickle& objects) {
  std::map<std::string, int64_t> sizes;
  for (const Pickled& value : objects.values()) {
    if (value.kind != Pickled::Kind::kReference || value.arguments->items.size() < 3) continue;
    if (const auto type = storage_type(value.arguments->items[1]->text))
      sizes[value.arguments->items[2]->text] = type->bytes;
  }
  return sizes;
}

TorchArchive open_old(const fs::path& file) {
  const Mapping mapping = Mapping::of_file(file);
  const std::string_view all(reinterpret_cast<const char*>(mapping.bytes().data()),
                             mapping.bytes().size());
  size_t at = kOldStart.size();
  const auto rest = [&] { return all.substr(at, kLargestPickleBytes); };
  // The format's version, and the sizes of the machine's integers.
  for (int skipped = 0; skipped < 2; ++skipped) at += Pickle(rest(), file.string()).size_bytes();
  const Pickle objects(rest(), file.string());
  TorchArchive archive{std::string(rest().substr(0, objects.size_bytes()))};
  at += objects.size_bytes();
  const Pickle keys(rest(), file.string());
  at += keys.size_bytes();
  std::map<std::string, int64_t> sizes = number_sizes(objects);
  for (const Pickled* key : keys.root().items) {
    uint64_t count = 0;
    const size_t size = sizes[key->text], taken = rest().copy(reinterpret_cast<char*>(&count), 8);
    at += taken;
    if (size == 0 || taken < 8 || count > (all.size() - at) / size)
      reject("{} is cut short or damaged", file.string());
    archive.storages[key->text] = {static_cast<int64_t>(count * size),
                                   [=] { return stream_of_file(file, static_cast<int64_t>(at)); }};
    at += count * size;
  }
  return archive;
}

}  // namespace

TorchArchive open_torch_archive(const fs::path& file) {
  std::string start(kOldStart.size(), '\0');
  std::ifstream(file, std::ios::binary).read(start.data(), std::ssize(start));
  return start == kOldStart ? open_old(file) : open_zip(file);
}

std::optional<NumberType> storage_type(std::string_view name) {
  using enum NumberType::Kind;
  static const std::map<std::string_view, NumberType> types = {
      {"torch.LongStorage", {kSigned, 8}},   {"torch.IntStorage", {kSigned, 4}},
      {"torch.ShortStorage", {kSigned, 2}},  {"torch.CharStorage", {kSigned, 1}},
      {"torch.ByteStorage", {kUnsigned, 1}}, {"torch.BoolStorage", {kUnsigned, 1}},
      {"torch.DoubleStorage", {kFloat, 8}},  {"torch.FloatStorage", {kFloat, 4}},
      {"torch.HalfStorage", {kFloat, 2}},    {"torch.BFloat16Storage", {kBrainFloat, 2}}};
  const auto found = types.find(name);
  return found == types.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace squall

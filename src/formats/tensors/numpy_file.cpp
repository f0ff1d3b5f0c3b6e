#include "formats/tensors/numpy_file.h"

#include "base/text.h"
#include "formats/tensors/zip_file.h"

namespace squall {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY", kExtension = ".npy";
constexpr int64_t kLongestHeaderBytes = 1 << 16;

/// Returns the text between the first `open` and `close` after `key`. The header is a Python dict
/// literal, and this is all the parsing that it needs.
std::string_view header_value(std::string_view header, std::string_view key, char open, char close,
                              std::string_view place) {
  const size_t at = header.find(key);
  const size_t start = at == std::string_view::npos ? at : header.find(open, at + key.size());
  const size_t end = start == std::string_view::npos ? start : header.find(close, start + 1);
  if (end == std::string_view::npos) reject("{} is damaged: its header has no {}", place, key);
  return header.substr(start + 1, end - start - 1);
}

/// Returns where the numbers start.
int64_t read_header(const ReadBytes& read, SavedArray& array) {
  const std::string start = read_string(read, std::ssize(kMagic) + 2);
  const size_t length_bytes = start[kMagic.size()] == 1 ? 2 : 4;
  uint32_t length = 0;
  read(std::as_writable_bytes(std::span(&length, 1)).first(length_bytes));
  if (!start.starts_with(kMagic) || length > kLongestHeaderBytes) {
    reject("{} is not a NumPy array", array.place);
  }
  const std::string header = read_string(read, length);
  array.type = numpy_type(header_value(header, "'descr'", '\'', '\'', array.place), array.place);
  for (const std::string& size :
       split(header_value(header, "'shape'", '(', ')', array.place), ",")) {
    if (!size.empty()) array.shape.push_back(parse_integer(size).value_or(-1));
  }
  array.check();
  if (trim(header_value(header, "'fortran_order'", ':', ',', array.place)) == "True") {
    if (array.shape.size() > 2) reject("{} is in Fortran order; save it in C order", array.place);
    array.column_major = array.shape.size() == 2;
  }
  return static_cast<int64_t>(start.size() + length_bytes + length);
}

}  // namespace

NumberType numpy_type(std::string_view spelling, std::string_view place) {
  using Kind = NumberType::Kind;
  std::string_view rest = spelling;
  if (rest.starts_with('<') || rest.starts_with('|')) rest.remove_prefix(1);
  for (const auto& [letter, kind] :
       {std::pair('i', Kind::kSigned), std::pair('u', Kind::kUnsigned),
        std::pair('b', Kind::kUnsigned), std::pair('f', Kind::kFloat)}) {
    if (rest.size() == 2 && rest[0] == letter) return {kind, rest[1] - '0'};
  }
  reject("{} has the type {}, and only little-endian numbers are read", place, quote(spelling));
}

std::optional<SavedArray> find_npz_array(const std::filesystem::path& file,
                                         const std::string& name) {
  const ZipFile zip(file);
  const auto entry = find_named(zip.entries(), name + std::string(kExtension));
  if (!entry) return std::nullopt;
  SavedArray array{name, fmt::format("{}: {}", zip.path(), quote(name))};
  const int64_t start = read_header(zip.open(*entry), array);
  if (start + array.size_bytes() != zip.entries()[*entry].size_bytes) {
    reject("{} is damaged: its size does not match its shape", array.place);
  }
  array.open = [open = zip.opener(*entry), start] {
    ReadBytes read = open();
    skip_bytes(read, start);
    return read;
  };
  return array;
}

std::vector<std::string> npz_names(const std::filesystem::path& file) {
  std::vector<std::string> names = names_of(ZipFile(file).entries());
  std::erase_if(names, [](const std::string& name) { return !name.ends_with(kExtension); });
  for (std::string& name : names) name.resize(name.size() - kExtension.size());
  return names;
}

}  // namespace squall

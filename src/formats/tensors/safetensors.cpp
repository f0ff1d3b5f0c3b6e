#include "formats/tensors/safetensors.h"

#include <map>

#include "base/text.h"
#include "formats/files/files.h"
#include "formats/files/json.h"

namespace squall {

namespace fs = std::filesystem;

namespace {

constexpr int64_t kLengthBytes = 8, kLargestHeaderBytes = 100 << 20;

std::optional<NumberType> number_type(const std::string& name) {
  using enum NumberType::Kind;
  static const std::map<std::string, NumberType> kTypes = {
      {"F64", {kFloat, 8}},       {"F32", {kFloat, 4}},  {"F16", {kFloat, 2}},
      {"BF16", {kBrainFloat, 2}}, {"I64", {kSigned, 8}}, {"I32", {kSigned, 4}},
      {"I16", {kSigned, 2}},      {"I8", {kSigned, 1}},  {"U8", {kUnsigned, 1}}};
  return kTypes.contains(name) ? std::optional(kTypes.at(name)) : std::nullopt;
}

}  // namespace

std::vector<SavedArray> read_safetensors(const fs::path& file) {
  require_file(file, "the file of tensors");
  const auto require = [&](bool holds) {
    if (!holds)
      reject("{} is cut short or damaged, or is not a safetensors file, as before `git lfs pull`",
             file.string());
  };
  const int64_t size = static_cast<int64_t>(fs::file_size(file)) - kLengthBytes;
  require(size > 0);
  const ReadBytes read = stream_of_file(file, 0);
  int64_t length = 0;
  read(std::as_writable_bytes(std::span(&length, 1)));
  require(length > 0 && length <= std::min(size, kLargestHeaderBytes));
  const Json header = parse_json(read_string(read, length), "the header of " + file.string());
  std::vector<SavedArray> arrays;
  try {
    for (const auto& [name, entry] : header.get_ref<const Json::object_t&>()) {
      if (name == "__metadata__") continue;
      const int64_t first = entry.at("data_offsets").at(0), end = entry.at("data_offsets").at(1);
      require(first >= 0 && first <= end && end <= size - length);
      const std::optional<NumberType> type = number_type(entry.at("dtype"));
      if (!type) continue;
      SavedArray& array = arrays.emplace_back(name, file.string() + ": " + quote(name), *type,
                                              entry.at("shape").get<std::vector<int64_t>>());
      array.check();
      require(array.size_bytes() == end - first);
      array.open = [=] { return stream_of_file(file, kLengthBytes + length + first); };
    }
  } catch (const Json::exception&) {
    require(false);
  }
  return arrays;
}

void write_safetensors(const fs::path& file, std::span<const NamedFloats> tensors) {
  Json header = {{"__metadata__", {{"format", "pt"}}}};
  for (size_t end = 0; const auto& [name, shape, values] : tensors) {
    const size_t first = std::exchange(end, end + values.size_bytes());
    header[name] = {{"dtype", "F32"}, {"shape", shape}, {"data_offsets", {first, end}}};
  }
  std::string text = header.dump();
  text.append(-text.size() % kLengthBytes, ' ');
  const int64_t length = std::ssize(text);
  OutputFile output(file);
  output.write(std::as_bytes(std::span(&length, 1)));
  output.write(text);
  for (const NamedFloats& tensor : tensors) output.write(std::as_bytes(tensor.values));
}

}  // namespace squall

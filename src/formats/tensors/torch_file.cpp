// Reads the files of torch.save without Python. The pickle that describes the objects is read as
// inert data, and is rejected if it names anything but the known constructors of tensors, arrays
// and dicts. Each array is named by its path of keys and indices. A tensor's shape and strides are
// checked to stay within its storage, whose numbers are read only when the array is opened.
#include "formats/tensors/torch_file.h"

#include <algorithm>
#include <map>

#include "base/text.h"
#include "formats/tensors/numpy_file.h"
#include "formats/tensors/pickle.h"
#include "formats/tensors/torch_archive.h"

namespace squall {
namespace {

using Kind = Pickled::Kind;
using Sizes = std::vector<int64_t>;

constexpr int kDeepestNesting = 64;
constexpr size_t kMostDimensions = 64, kLongestName = 4096;

constexpr std::string_view kTensor = "torch._utils._rebuild_tensor_v2",
                           kParameter = "torch._utils._rebuild_parameter",
                           kOrderedDict = "collections.OrderedDict", kEncode = "_codecs.encode";

bool is_numpy_array(std::string_view name) {
  return name == "numpy.core.multiarray._reconstruct" ||
         name == "numpy._core.multiarray._reconstruct";
}

bool is_data(std::string_view name) {
  constexpr std::array<std::string_view, 7> kOthers = {
      kTensor,         kParameter,    kOrderedDict,       kEncode,
      "numpy.ndarray", "numpy.dtype", "__builtin__.bytes"};
  return storage_type(name) || is_numpy_array(name) || std::ranges::count(kOthers, name) > 0;
}

/// Pickle's protocol 2 has no type for bytes, so it saves each byte as the Unicode character with
/// that number. This turns the UTF-8 of those characters back into the bytes.
std::string from_latin1_text(std::string_view text) {
  std::string bytes;
  for (size_t i = 0; i < text.size(); ++i) {
    const bool is_pair = (text[i] & 0x80) != 0 && i + 1 < text.size();
    bytes += is_pair ? static_cast<char>((text[i] & 3) << 6 | (text[i + 1] & 0x3f)) : text[i];
    i += size_t{is_pair};
  }
  return bytes;
}

/// Gives the elements of a view in row-major order.
ReadBytes gather(std::string storage, int64_t element_bytes, const Sizes& shape,
                 const Sizes& strides) {
  return [=, storage = std::make_shared<std::string>(std::move(storage)),
          next = int64_t{0}](std::span<std::byte> to) mutable {
    for (; !to.empty(); to = to.subspan(element_bytes)) {
      int64_t index = next++, element = 0;
      for (size_t axis = shape.size(); axis-- > 0; index /= shape[axis]) {
        element += index % shape[axis] * strides[axis];
      }
      std::copy_n(reinterpret_cast<const std::byte*>(storage->data()) + element * element_bytes,
                  element_bytes, to.data());
    }
  };
}

class TorchReader {
 public:
  explicit TorchReader(const std::filesystem::path& file)
      : path_(file), archive_(open_torch_archive(file)) {}

  std::vector<SavedArray> read() {
    const std::string& bytes = archive_.pickle;
    const Pickle pickle(bytes, path_);
    for (const Pickled& value : pickle.values()) {
      if (value.kind != Kind::kName || is_data(value.text)) continue;
      reject(
          "{} refers to the Python object {}. Only tensors in lists and dicts are read, and "
          "nothing in the file is run.",
          path_, quote(value.text));
    }
    visits_left_ = std::min<int64_t>(std::ssize(bytes), 1 << 20);
    visit(pickle.root(), "", 0);
    return std::move(arrays_);
  }

  /// The plain whole numbers that `read` came across.
  const std::map<std::string, int64_t>& integers() const { return integers_; }

 private:
  void require(bool holds) const {
    if (!holds) reject("{} is damaged: its tensors are not described properly", path_);
  }

  const Pickled& item(const Pickled* sequence, size_t index, std::optional<Kind> kind = {}) const {
    require(sequence != nullptr && index < sequence->items.size());
    require(!kind || sequence->items[index]->kind == kind);
    return *sequence->items[index];
  }

  Sizes sizes(const Pickled& sequence) const {
    require(sequence.items.size() <= kMostDimensions);
    Sizes all;
    for (size_t i = 0; i < sequence.items.size(); ++i) {
      all.push_back(item(&sequence, i, Kind::kInteger).integer);
    }
    return all;
  }

  std::string spell_key(const Pickled& key) const {
    if (key.kind == Kind::kInteger) return std::to_string(key.integer);
    require(key.text.size() + key.items.size() <= kLongestName);
    std::string text = key.text;
    for (const Pickled* part : key.items) {
      require(text.size() + part->text.size() <= kLongestName);
      text += (text.empty() ? "" : ",") + part->text;
    }
    return text;
  }

  /// Collects the arrays under a value. Values can be shared, so a small file could stand for a
  /// huge or endless tree. The number of visits is therefore limited.
  void visit(const Pickled& value, const std::string& name,
             int depth) {  // NOLINT(misc-no-recursion)
    if (depth > kDeepestNesting || --visits_left_ < 0 || name.size() > kLongestName) {
      reject("{} is nested too deeply, or holds too many values", path_);
    }
    const std::string prefix = name.empty() ? "" : name + "/";
    const bool is_call = value.kind == Kind::kCall;
    if (value.kind == Kind::kInteger && depth == 1) {
      integers_[name] = value.integer;
    } else if (value.kind == Kind::kSequence) {
      for (size_t i = 0; i < value.items.size(); ++i) {
        visit(*value.items[i], prefix + std::to_string(i), depth + 1);
      }
    } else if (value.kind == Kind::kDict || (is_call && value.text == kOrderedDict)) {
      for (size_t i = 0; i + 1 < value.items.size(); i += 2) {
        visit(*value.items[i + 1], prefix + spell_key(*value.items[i]), depth + 1);
      }
    } else if (is_call && value.text == kParameter) {
      visit(item(value.arguments, 0), name, depth + 1);
    } else if (is_call && (value.text == kTensor || is_numpy_array(value.text))) {
      SavedArray& array =
          arrays_.emplace_back(name, path_ + (name.empty() ? "" : ": " + quote(name)));
      value.text == kTensor ? describe_tensor(value.arguments, array)
                            : describe_numpy(value.state, array);
    }
  }

  /// The arguments are the storage, the first element, the shape and the strides.
  void describe_tensor(const Pickled* arguments, SavedArray& array) const {
    const Pickled* storage = item(arguments, 0, Kind::kReference).arguments;
    const auto type = storage_type(item(storage, 1, Kind::kName).text);
    const auto entry = archive_.storages.find(item(storage, 2, Kind::kText).text);
    const int64_t first = item(arguments, 1, Kind::kInteger).integer;
    const Sizes strides = sizes(item(arguments, 3, Kind::kSequence));
    array.shape = sizes(item(arguments, 2, Kind::kSequence));
    require(type && entry != archive_.storages.end() && first >= 0 &&
            strides.size() == array.shape.size());
    array.type = type.value_or(NumberType());
    array.check();
    array.open = [] { return stream_of(std::make_shared<std::string>()); };
    if (array.size_bytes() == 0) return;
    __int128_t extent = 1;
    int64_t packed = 1;
    bool contiguous = true;
    for (size_t axis = strides.size(); axis-- > 0; packed *= array.shape[axis]) {
      require(strides[axis] >= 0);
      extent += __int128_t{strides[axis]} * (array.shape[axis] - 1);
      contiguous = contiguous && (array.shape[axis] == 1 || strides[axis] == packed);
    }
    const int64_t bytes = array.type.bytes;
    require(first + extent <= entry->second.size_bytes / bytes);
    array.open = [=, open = entry->second.open, shape = array.shape] {
      ReadBytes read = open();
      skip_bytes(read, first * bytes);
      if (contiguous) return read;
      return gather(read_string(read, static_cast<int64_t>(extent) * bytes), bytes, shape, strides);
    };
  }

  /// The state is a version, the shape, the type, whether it is in Fortran order, and the bytes.
  void describe_numpy(const Pickled* state, SavedArray& array) {
    const Pickled &type = item(state, 2, Kind::kCall), &data = item(state, 4);
    const std::string& order = item(type.state, 1, Kind::kText).text;
    array.type = numpy_type(order + item(type.arguments, 0, Kind::kText).text, array.place);
    array.shape = sizes(item(state, 1, Kind::kSequence));
    array.check();
    array.column_major = item(state, 3).integer != 0 && array.shape.size() > 1;
    std::shared_ptr<const std::string>& bytes = decoded_[&data];
    if (!bytes && data.kind == Kind::kCall && data.text == kEncode) {
      const Pickled& text = item(data.arguments, 0, Kind::kText);
      if (!decoded_[&text])
        decoded_[&text] = std::make_shared<std::string>(from_latin1_text(text.text));
      bytes = decoded_[&text];
    }
    if (!bytes) bytes = std::make_shared<std::string>(data.kind == Kind::kBytes ? data.text : "");
    require(std::ssize(*bytes) == array.size_bytes() &&
            (!array.column_major || array.shape.size() == 2));
    array.open = [bytes] { return stream_of(bytes); };
  }

  std::string path_;
  TorchArchive archive_;
  std::map<const Pickled*, std::shared_ptr<const std::string>> decoded_;
  std::vector<SavedArray> arrays_;
  std::map<std::string, int64_t> integers_;
  int64_t visits_left_ = 0;
};

}  // namespace

std::vector<SavedArray> read_torch_file(const std::filesystem::path& file) {
  return TorchReader(file).read();
}

std::map<std::string, int64_t> read_torch_integers(const std::filesystem::path& file) {
  TorchReader reader(file);
  reader.read();
  return reader.integers();
}

}  // namespace squall

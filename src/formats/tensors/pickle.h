// Python's pickle format, read as inert data. Where Python would import a name or call it, this
// only notes the name and the arguments.
#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

namespace squall {

/// One value of a pickle. Several values may point to the same one, and a value may contain itself.
struct Pickled {
  enum class Kind : uint8_t {
    kNone,
    kInteger,
    kReal,
    kText,
    kBytes,
    /// A tuple or a list.
    kSequence,
    kDict,
    /// A name that Python would import. `text` is "module.name".
    kName,
    /// A call that Python would make. `text` names the callee, and `arguments` is a sequence.
    kCall,
    /// Stands for data outside the pickle, which `arguments` describes.
    kReference
  };

  Kind kind = Kind::kNone;
  int64_t integer = 0;
  std::string text;
  /// A sequence's items, or a dict's keys and values in turn.
  std::vector<const Pickled*> items;
  const Pickled* arguments = nullptr;
  /// What would be passed to `__setstate__`.
  const Pickled* state = nullptr;
};

class Pickle {
 public:
  /// Parses the bytes. `place` is the start of any error message.
  Pickle(std::string_view bytes, std::string_view place);

  const Pickled& root() const { return *root_; }
  const std::deque<Pickled>& values() const { return values_; }
  /// How many of the bytes belong to it.
  size_t size_bytes() const { return size_bytes_; }

 private:
  std::deque<Pickled> values_;
  const Pickled* root_ = nullptr;
  size_t size_bytes_ = 0;
};

}  // namespace squall

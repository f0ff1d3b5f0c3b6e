// Python's pickle format, read as inert data. Where Python would import a name or call it, this
// only notes the name and the arguments.
#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

namespace squall {

/// Values may share others, and may contain themselves.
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
    /// `text` is "module.name".
    kName,
    /// `text` is what would be called, with the sequence `arguments`.
    kCall,
    /// Stands for data outside the pickle, which `arguments` describes.
    kReference
  };

  Kind kind = Kind::kNone;
  int64_t integer = 0;
  std::string text;
  /// A sequence's items, or keys and values in turn.
  std::vector<const Pickled*> items;
  const Pickled* arguments = nullptr;
  /// What would be passed to `__setstate__`.
  const Pickled* state = nullptr;
};

class Pickle {
 public:
  /// `place` starts an error.
  Pickle(std::string_view bytes, std::string_view place);

  const Pickled& root() const { return *root_; }
  const std::deque<Pickled>& values() const { return values_; }

 private:
  std::deque<Pickled> values_;
  const Pickled* root_;
};

}  // namespace squall

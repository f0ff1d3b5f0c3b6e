// A pickle is a program for a stack machine, and this file implements those of its instructions
// that saved tensors need. Where Python would import a name or make a call, this machine only
// builds a value that records it, so nothing in the file is ever run. Every read is checked against
// the end of the input, and the number of values is limited. Values may be shared and may contain
// themselves, so code that walks them must limit its own depth.
#include "formats/tensors/pickle.h"

#include <cstring>
#include <unordered_map>

#include "base/error.h"

namespace squall {
namespace {

using Kind = Pickled::Kind;

constexpr size_t kMostValues = 1 << 21, kLongestName = 256;

/// The opcodes have the names that Python's pickletools gives them.
class Machine {
 public:
  Machine(std::string_view bytes, std::string_view place, std::deque<Pickled>& values)
      : rest_(bytes), place_(place), values_(values) {}

  size_t bytes_left() const { return rest_.size(); }

  const Pickled* run() {
    for (;;) {
      const auto code = static_cast<char>(number(1));
      if (code == '.') return pop();  // STOP
      if (!push_scalar(code) && !fill_container(code) && !note_object(code) && !keep_books(code)) {
        reject("{} is damaged, or uses the pickle instruction {:#04x}, which is not read", place_,
               static_cast<unsigned char>(code));
      }
    }
  }

 private:
  bool push_scalar(char code) {
    switch (code) {
      case 'N':
        return push({Kind::kNone});
      case '\x88':
        return push({Kind::kInteger, 1});  // NEWTRUE
      case '\x89':
        return push({Kind::kInteger, 0});  // NEWFALSE
      case 'K':
        return push({Kind::kInteger, number(1)});  // BININT1
      case 'M':
        return push({Kind::kInteger, number(2)});  // BININT2
      case 'J':
        return push({Kind::kInteger, signed_number(4)});  // BININT
      case '\x8a':
        return push({Kind::kInteger, signed_number(number(1))});  // LONG1
      case 'G':
        return push({Kind::kReal, 0, std::string(take(8))});  // BINFLOAT
      case '\x8c':
        return push({Kind::kText, 0, std::string(take(number(1)))});  // SHORT_BINUNICODE
      case 'X':
        return push({Kind::kText, 0, std::string(take(number(4)))});  // BINUNICODE
      case 'C':
        return push({Kind::kBytes, 0, std::string(take(number(1)))});  // SHORT_BINBYTES
      case 'B':
        return push({Kind::kBytes, 0, std::string(take(number(4)))});  // BINBYTES
      default:
        return false;
    }
  }

  bool fill_container(char code) {
    switch (code) {
      case ')':  // EMPTY_TUPLE
      case ']':
        return push({Kind::kSequence});  // EMPTY_LIST
      case '}':
        return push({Kind::kDict});  // EMPTY_DICT
      case '\x85':
        return push_tuple(1);  // TUPLE1
      case '\x86':
        return push_tuple(2);  // TUPLE2
      case '\x87':
        return push_tuple(3);  // TUPLE3
      case 't':
        return push_tuple(since_mark());  // TUPLE
      case 'a':
        return extend(1);  // APPEND
      case 's':
        return extend(2);  // SETITEM
      case 'e':            // APPENDS
      case 'u':
        return extend(since_mark());  // SETITEMS
      default:
        return false;
    }
  }

  bool note_object(char code) {
    if (code == 'c') {  // GLOBAL
      const std::string_view module = line();
      return push_name(module, line());
    }
    if (code == 'Q') return push({.kind = Kind::kReference, .arguments = pop()});  // BINPERSID
    if (code != '\x93' && code != 'R' && code != '\x81' && code != 'b') return false;
    const Pickled* last = pop();
    if (code == 'b') {  // BUILD
      top()->state = last;
      return true;
    }
    const Pickled* first = pop();
    if (code == '\x93') return push_name(first->text, last->text);  // STACK_GLOBAL
    require(first->kind == Kind::kName);                            // REDUCE and NEWOBJ
    return push({.kind = Kind::kCall, .text = first->text, .arguments = last});
  }

  bool keep_books(char code) {
    switch (code) {
      case '\x80':
        take(1);
        break;  // PROTO
      case '\x95':
        take(8);
        break;  // FRAME
      case '(':
        marks_.push_back(stack_.size());
        break;  // MARK
      case 'q':
        remember(number(1));
        break;  // BINPUT
      case 'r':
        remember(number(4));
        break;  // LONG_BINPUT
      case '\x94':
        remember(std::ssize(memo_));
        break;  // MEMOIZE
      case 'h':
        recall(number(1));
        break;  // BINGET
      case 'j':
        recall(number(4));
        break;  // LONG_BINGET
      default:
        return false;
    }
    require_room(marks_.size() + memo_.size() / 2 + stack_.size());
    return true;
  }

  void require(bool holds) const {
    if (!holds) reject("{} is damaged: it is not a whole pickle", place_);
  }

  void require_room(size_t count) const {
    if (count > kMostValues) reject("{} holds more than {} values", place_, kMostValues);
  }

  std::string_view take(size_t count) {
    require(count <= rest_.size());
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  std::string_view line() {
    const std::string_view text = take(rest_.find('\n'));
    take(1);
    return text;
  }

  int64_t number(int64_t bytes) {
    require(bytes <= 8);
    int64_t value = 0;
    std::memcpy(&value, take(bytes).data(), bytes);
    return value;
  }

  int64_t signed_number(int64_t bytes) {
    const int64_t value = number(bytes), spare = 64 - 8 * bytes;
    return bytes == 0 ? 0 : (value << spare) >> spare;
  }

  bool push(Pickled value) {
    require_room(values_.size());
    stack_.push_back(&values_.emplace_back(std::move(value)));
    return true;
  }

  bool push_name(std::string_view module, std::string_view name) {
    require(module.size() + name.size() <= kLongestName);
    return push({Kind::kName, 0, fmt::format("{}.{}", module, name)});
  }

  bool push_tuple(size_t count) { return push({.kind = Kind::kSequence, .items = pop_all(count)}); }

  bool extend(size_t count) {
    const std::vector<const Pickled*> items = pop_all(count);
    top()->items.insert(top()->items.end(), items.begin(), items.end());
    require_room(top()->items.size());
    return true;
  }

  Pickled* top() const {
    require(!stack_.empty());
    return stack_.back();
  }

  const Pickled* pop() { return pop_all(1).front(); }

  std::vector<const Pickled*> pop_all(size_t count) {
    require(count <= stack_.size());
    std::vector<const Pickled*> items(stack_.end() - static_cast<int64_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return items;
  }

  size_t since_mark() {
    require(!marks_.empty() && marks_.back() <= stack_.size());
    const size_t count = stack_.size() - marks_.back();
    marks_.pop_back();
    return count;
  }

  void remember(int64_t key) { memo_[key] = top(); }
  void recall(int64_t key) {
    require(memo_.contains(key));
    stack_.push_back(memo_[key]);
  }

  std::string_view rest_, place_;
  std::deque<Pickled>& values_;
  std::vector<Pickled*> stack_;
  std::vector<size_t> marks_;
  std::unordered_map<int64_t, Pickled*> memo_;
};

}  // namespace

Pickle::Pickle(std::string_view bytes, std::string_view place) {
  Machine machine(bytes, place, values_);
  root_ = machine.run();
  size_bytes_ = bytes.size() - machine.bytes_left();
}

}  // namespace squall

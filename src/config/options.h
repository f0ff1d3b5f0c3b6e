// An option is declared once, bound to the variable that it sets. Flags, YAML keys, help and the
// reference page are all derived from these declarations.
#pragma once

#include <cstdint>
#include <deque>
#include <filesystem>
#include <functional>
#include <limits>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace squall {

using Words = std::vector<std::string>;

/// One use of an option, as the user wrote it. No values means null, or a flag without a value.
struct Setting {
  /// A checkpoint's settings, and those that Squall adds itself, come from the program.
  enum class Origin : uint8_t { kProgram, kFile, kFlag };

  std::string name;
  Words values;
  /// "--lr", or "train.yaml, line 4: lr".
  std::string where;
  Origin origin = Origin::kProgram;
};

struct Option {
  enum class Form : uint8_t { kValue, kBoolean, kList, kPositional };
  enum class Support : uint8_t { kWorks, kUnneeded, kLater };

  /// In snake case. The flag has hyphens.
  std::string name;
  std::string section;
  std::string help;
  std::string value_name;
  /// As the help shows it.
  std::string default_value;
  /// The value that says no more than leaving the option out, if there is one.
  std::string neutral_value;
  /// The range of a number, in words.
  std::string limits;
  Form form = Form::kValue;
  Support support = Support::kWorks;
  bool is_required = false;
  /// A positional list.
  bool takes_many = false;
  /// Not read from YAML.
  bool flag_only = false;
  bool given = false;

  /// Throws an InputError that says what is wrong with the values.
  std::function<void(const Words&)> assign;

  std::string flag() const;
  bool is_neutral(const Words& values) const;
  Option& required();
  Option& positional();

  /// For a default that is worked out later.
  Option& by_default(std::string text);
};

struct Range {
  double least = -std::numeric_limits<double>::infinity();
  double most = std::numeric_limits<double>::infinity();
  bool open_below = false;
  bool open_above = false;
};

inline constexpr Range kPositive{.least = 0, .open_below = true};
inline constexpr Range kNotNegative{.least = 0};
/// For numbers that size an array.
inline constexpr Range kSize{.least = 1, .most = 1 << 24};

inline constexpr Range kLayerCount{.least = 0, .most = 64};

/// The settings that take effect: the last of each name, unless that one is null.
std::vector<Setting> effective_settings(std::span<const Setting> settings);

/// Whether two texts are one word, one number or one truth value.
bool same_value(const std::string& a, const std::string& b);

/// A number as the parsers take it: with a hyphen for a typeset minus, and without the underscores
/// that may group its digits.
std::string plain_number(std::string_view text);

/// Rejects a job that lacks `what`.
void require_option(bool given, std::string_view what, std::string_view why);

/// The declared variables must outlive this. What each holds when declared is its default.
class Options {
 public:
  void section(std::string title) { section_ = std::move(title); }

  Option& add(std::string name, int64_t& target, Range range, std::string help);
  Option& add(std::string name, std::optional<int64_t>& target, Range range, std::string help);
  Option& add(std::string name, double& target, Range range, std::string help);
  Option& add(std::string name, std::optional<double>& target, Range range, std::string help);
  Option& add(std::string name, bool& target, std::string help);
  Option& add(std::string name, std::optional<bool>& target, std::string help);
  Option& add(std::string name, std::string& target, std::string help);
  Option& add(std::string name, std::filesystem::path& target, std::string help);
  Option& add(std::string name, Words& target, std::string help);

  /// A size such as 512M or 2G.
  Option& add_bytes(std::string name, std::optional<int64_t>& target, int64_t least_mebibytes,
                    std::string help);

  /// `choices` name the enumeration's values in order.
  template <typename Enum>
  Option& choice(std::string name, Enum& target, const Words& choices, std::string help) {
    return add_choice(std::move(name), choices, static_cast<size_t>(target), std::move(help),
                      [&target](size_t index) { target = static_cast<Enum>(index); });
  }

  /// Options that are accepted with any value and have no effect, for this `reason`.
  void unneeded(const Words& names, const std::string& reason);

  /// An option of GraphStorm's that is accepted only as "none", or with a `harmless` value.
  Option& later(std::string name, const Words& harmless = {});

  void alias(const std::string& other, const std::string& name) { aliases_[other] = name; }
  void old_spelling(const std::string& old, const std::string& name) { old_[old] = name; }

  const std::deque<Option>& all() const { return options_; }
  const std::map<std::string, std::string>& old_spellings() const { return old_; }

  /// The option that a key or flag means; a flag may be any unambiguous prefix. Rejects others.
  /// `context` starts the message.
  const Option& resolve(std::string_view written, bool is_flag, const std::string& context);

  /// Reads words of the form key=value. A key that comes again gets a further value. `where` starts
  /// any message.
  std::vector<Setting> read_words(const Words& words, const std::string& where);

  /// Later settings win.
  void apply(std::span<const Setting> settings);
  void check_required() const;

  /// Logs the old spellings and unneeded options that were used.
  void log_remarks() const;

 private:
  Option& declare(std::string name, std::string value_name, std::string default_value,
                  std::string help, const std::function<void(const std::string&)>& assign);
  Option& declare_number(std::string name, std::string value_name, std::string default_value,
                         Range range, std::string help,
                         const std::function<void(const std::string&)>& assign);
  Option& add_choice(std::string name, const Words& choices, size_t initial, std::string help,
                     const std::function<void(size_t)>& assign);
  Option* find(std::string_view name);

  std::string section_;
  std::deque<Option> options_;
  std::map<std::string, std::string> aliases_;
  std::map<std::string, std::string> old_;
  std::map<std::string, std::string> old_used_;
};

}  // namespace squall

#include "config/reference.h"

#include <fmt/format.h>

#include <map>

#include "base/text.h"

namespace squall {
namespace {

std::string code(const std::string& text) { return "`" + text + "`"; }

std::string working_options(const Options& options, const std::string& elsewhere) {
  std::string text;
  const Option* previous = nullptr;
  for (const Option& option : options.all()) {
    if (option.support != Option::Support::kWorks) continue;
    if (option.section == elsewhere)
      return text + fmt::format("\nIt takes the options under [{}](#{}).\n", elsewhere,
                                lower_case(elsewhere));
    if (previous == nullptr || previous->section != option.section) {
      text += fmt::format("\n### {}\n\n| Option | Value | Default | Meaning |\n|---|---|---|---|\n",
                          option.section);
    }
    text += fmt::format("| `{}` | {}{} | {} | {} |\n", option.name,
                        replace_all(option.value_name, "|", ", "),
                        option.limits.empty() ? "" : ", " + option.limits,
                        option.is_required ? "required" : option.default_value, option.help);
    previous = &option;
  }
  return text;
}

std::string list_section(const std::string& title, const Words& items) {
  return items.empty() ? "" : fmt::format("\n### {}\n\n- {}\n", title, join(items, "\n- "));
}

}  // namespace

std::string reference_text(const Options& options, const std::string& elsewhere) {
  std::map<std::string, Words> by_reason;
  Words unneeded, later, old;
  for (const Option& option : options.all()) {
    if (option.support == Option::Support::kUnneeded) {
      by_reason[option.help].push_back(code(option.name));
    } else if (option.support == Option::Support::kLater) {
      const std::string& harmless = option.default_value;
      later.push_back(code(option.name) + (harmless.empty() ? "" : " other than " + harmless));
    }
  }
  for (const auto& [reason, names] : by_reason) {
    unneeded.push_back(join(names, ", ") + ": " + reason);
  }
  for (const auto& [spelling, name] : options.old_spellings()) {
    old.push_back(code(spelling) + " is read as " + code(name));
  }
  return working_options(options, elsewhere) + list_section("Accepted and ignored", unneeded) +
         list_section("Not supported yet", later) + list_section("Old spellings", old);
}

}  // namespace squall

#include "config/completion.h"

#include <fmt/format.h>

#include "base/text.h"

namespace squall {
namespace {

std::string bash_script(std::span<const CommandWords> commands) {
  std::string values, flags;
  for (const CommandWords& command : commands) {
    const std::string pattern = command.name == "train" ? "train | gs_*" : command.name;
    flags += fmt::format("      {}) words='{}' ;;\n", pattern, join(command.flags, " "));
    for (const auto& [flag, choices] : command.choices) {
      values += fmt::format("      {}/{}{}) words='{}' ;;\n", command.name, flag,
                            command.name == "train" ? " | gs_*/" + flag : "", join(choices, " "));
    }
  }
  return fmt::format(R"sh(_squall() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} words=
  if ((COMP_CWORD == 1)); then
    words='{} --help --version'
  elif [[ $word == -* ]]; then
    case ${{COMP_WORDS[1]}} in
{}    esac
  else
    case ${{COMP_WORDS[1]}}/${{COMP_WORDS[COMP_CWORD - 1]}} in
{}    esac
  fi
  COMPREPLY=($(compgen -W "$words" -- "$word"))
}}
complete -o default -F _squall squall
)sh",
                     join(names_of(commands), " "), flags, values);
}

std::string fish_script(std::span<const CommandWords> commands) {
  std::string text = fmt::format("complete -c squall -n __fish_use_subcommand -f -a '{}'\n",
                                 join(names_of(commands), " "));
  for (const CommandWords& command : commands) {
    for (const std::string& flag : command.flags) {
      const auto found = command.choices.find(flag);
      text += fmt::format(
          "complete -c squall -n '__fish_seen_subcommand_from {}' -l {}{}\n", command.name,
          flag.substr(2),
          found == command.choices.end() ? "" : " -x -a '" + join(found->second, " ") + "'");
    }
  }
  return text;
}

}  // namespace

CommandWords::CommandWords(std::string name, const Options& options)
    : name(std::move(name)), flags{"--help"} {
  for (const Option& option : options.all()) {
    if (option.support != Option::Support::kWorks) continue;
    const bool positional = option.form == Option::Form::kPositional;
    if (!positional) flags.push_back(option.flag());
    // A command's first argument follows its name.
    if (const Words values = split(option.value_name, "|"); values.size() > 1)
      choices[positional ? this->name : option.flag()] = values;
  }
}

std::string completion_script(Shell shell, std::span<const CommandWords> commands) {
  if (shell == Shell::kFish) return fish_script(commands);
  return (shell == Shell::kZsh ? "autoload -U +X bashcompinit && bashcompinit\n" : "") +
         bash_script(commands);
}

}  // namespace squall

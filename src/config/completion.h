#pragma once

#include "config/options.h"

namespace squall {

/// What a shell needs to know to complete one command.
struct CommandWords {
  CommandWords(std::string name, const Options& options);

  std::string name;
  Words flags;
  /// By flag: its values, where there is a list of them.
  std::map<std::string, Words> choices;
};

enum class Shell : uint8_t { kBash, kZsh, kFish };

std::string completion_script(Shell shell, std::span<const CommandWords> commands);

}  // namespace squall

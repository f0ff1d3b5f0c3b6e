#pragma once

#include <optional>

#include "base/signals.h"
#include "formats/files/files.h"
#include "formats/files/leftovers.h"

namespace squall {

/// Makes a folder, and waits until no other process has a turn to write in it. Signals are only
/// noted during the turn, so that `stop_if_signalled` can unwind and remove what was staged.
class FolderTurn {
 public:
  explicit FolderTurn(const std::filesystem::path& folder);
  ~FolderTurn();
  FolderTurn(const FolderTurn&) = delete;
  FolderTurn& operator=(const FolderTurn&) = delete;

 private:
  DeferredSignals signals_;
  std::filesystem::path file_;
  Descriptor descriptor_;
  std::optional<Leftover> leftover_;
};

}  // namespace squall

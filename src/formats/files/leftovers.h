// Removes scratch files that have names, however the process that made them ends. That process only
// lists them. Another one outlives it, and removes what is still listed: the agent of a rank, or
// else a Sweeper.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string>

namespace squall {

/// Lists a file or folder for as long as this object lives. If the process dies meanwhile, the path
/// is removed with all that it holds. The destructor removes nothing. List a path before making it,
/// and only if nothing but scratch can ever be there.
class Leftover {
 public:
  explicit Leftover(const std::filesystem::path& path);
  ~Leftover();
  Leftover(const Leftover&) = delete;
  Leftover& operator=(const Leftover&) = delete;

 private:
  std::string path_;
};

/// The list. While it lives, this process and those that it starts add their leftovers to it.
class LeftoverList {
 public:
  LeftoverList();
  ~LeftoverList();
  LeftoverList(const LeftoverList&) = delete;
  LeftoverList& operator=(const LeftoverList&) = delete;

  /// Finishes the moves of any staged folder that is listed, removes what is listed, and empties
  /// the list. Those who wrote to it must have ended.
  void sweep() const;

 private:
  int descriptor_;
};

/// A child process that removes this process's leftovers once it has died. It is a fork, so make it
/// before this process grows.
class Sweeper {
 public:
  Sweeper();
  ~Sweeper();
  Sweeper(const Sweeper&) = delete;
  Sweeper& operator=(const Sweeper&) = delete;

 private:
  LeftoverList list_;
  int lifeline_ = -1;
  pid_t pid_ = -1;
};

}  // namespace squall

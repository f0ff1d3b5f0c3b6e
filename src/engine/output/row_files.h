// Learnable rows in a checkpoint's files, where they go by original id.
#pragma once

#include <array>

#include "formats/arrays/array_writer.h"
#include "engine/fetch/learnable_rows.h"

namespace squall {

/// The values, then Adam's two moments.
inline constexpr std::array<const char*, 3> kKinds = {"values/", "first/", "second/"};

/// Adds this rank's rows of a type under `name`.
void save_rows(ArrayWriter& file, const std::string& name, const Graph& graph, int type,
               const LearnableRows& rows);

struct StoredRows {
  std::filesystem::path folder;
  int files;
  std::string name;
};

/// Takes this rank's rows of a type from whichever files have them.
void load_rows(const StoredRows& stored, const Graph& graph, int type, LearnableRows& rows,
               bool with_optimiser);

}  // namespace squall

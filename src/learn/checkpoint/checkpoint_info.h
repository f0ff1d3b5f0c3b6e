// checkpoint.json, which says what a checkpoint holds. docs/formats.md gives its fields.
#pragma once

#include <filesystem>
#include <map>
#include <optional>

#include "config/options.h"
#include "learn/checkpoint/model_record.h"
#include "learn/checkpoint/run_state.h"

namespace squall {

inline constexpr int kCheckpointFormatVersion = 2;

inline constexpr const char* kCheckpointInfoFile = "checkpoint.json";
inline constexpr const char* kDenseFile = "dense.squall";

/// For each decoder's scope, what its classes are called, if the labels were text.
using ClassNames = std::map<std::string, std::vector<std::string>>;

/// The content of the file, in the newest format's terms.
struct CheckpointInfo {
  /// As `describe_model` gives it. A record that was migrated has fewer keys inside its fields.
  Json record;
  /// The options that the run was given, of those that pass `describes_model`. A checkpoint of
  /// format 1 has none.
  std::vector<Setting> config;
  ClassNames class_names;
  RunState run;
  int row_files = 0;
  /// A hash of each array file, by name. Older checkpoints have none.
  std::map<std::string, std::string> files;
  /// Further things that the folder holds, each under its name. A reader passes over one that it
  /// does not know, unless that one is marked "required".
  Json parts = Json::object();
};

/// Reads any format. It rejects a file that is damaged, or that needs a newer Squall.
CheckpointInfo read_checkpoint_info(const std::filesystem::path& folder);

/// Reads only where the run stood. It gives nothing if the file is missing or damaged.
std::optional<RunState> read_run_state(const std::filesystem::path& folder);

/// Whether Squall gives this name to a file of its checkpoints.
bool is_checkpoint_file(const std::string& name);

void write_checkpoint_info(const std::filesystem::path& folder, const CheckpointInfo& info);

/// The part that holds the description of the graph's tables, with every transform as it was
/// fitted.
inline constexpr const char* kFittedDescriptionPart = "fitted_description";

/// The part that holds each language model's config and tokenizer.
inline constexpr const char* kLanguageModelsPart = "language_models";

}  // namespace squall

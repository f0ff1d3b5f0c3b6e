#pragma once

#include <map>

#include "text/pretrained/architecture.h"
#include "text/pretrained/hub.h"
#include "text/tokens/tokenizer.h"

namespace squall {

/// All of a model but its weights: its config, its tokenizer, and what sentence-transformers adds.
struct ModelFiles {
  /// The path of a sentence-transformers module that is a copy of the model's own pooler.
  static constexpr const char* kPoolerModule = "2_Pooler";
  /// The model's name, for messages.
  std::string model;
  /// By each file's name in the model's folder.
  std::map<std::string, std::string> contents;
  /// Set if it may be a sentence-transformers model, and the cache does not say.
  bool is_in_doubt = false;

  /// A model of another architecture is rejected before any more of it is fetched.
  static ModelFiles read(const ModelFolder& folder);

  /// Whether `contents` may have a file of this name.
  static bool takes(std::string_view file);

  /// Null if there is no such file.
  Json json(const std::string& file) const;

  Architecture architecture() const;
  Tokenizer tokenizer() const;

  /// The most tokens that the model's makers give it.
  int64_t usual_length() const;

  /// What was asked for, and otherwise a sentence-transformers model's own way. Any other model
  /// uses its pooler if it has one, and else the mean.
  Readout choose_readout(std::optional<Pooling> pooling, std::optional<bool> unit_length,
                         bool has_pooler) const;
};

}  // namespace squall

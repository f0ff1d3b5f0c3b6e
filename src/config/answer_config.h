// What `recommend`, `serve` and `infer --pairs` are told, beside what every job is.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "config/options.h"

namespace squall {

/// The most destinations in one source's list.
inline constexpr int64_t kLongestList = 10000;
inline constexpr const char* kTokenVariable = "SQUALL_TOKEN";

struct ServeConfig {
  std::optional<int64_t> port;
  std::string host = "127.0.0.1";
  std::filesystem::path socket;
  std::filesystem::path token_file;
  std::optional<int64_t> max_body_size;
  int64_t max_ids = 10000;
  int64_t max_edges = 1000000;
  int64_t max_queue = 256;

  int64_t body_bytes() const { return max_body_size.value_or(int64_t{8} << 20); }
};

/// The declarations in answer_config.cpp say what each field means.
struct AnswerConfig {
  std::string relation;
  Words hide_splits;
  Words id_columns;
  std::filesystem::path pairs;

  std::filesystem::path output_dir;
  std::filesystem::path sources;
  int64_t top_k = 10;
  bool include_seen = false;
  bool exclude_self = false;
  std::string index;
  std::string index_search;
  std::string index_python = "python3";

  ServeConfig serve;
};

void declare_pair_options(Options& options, AnswerConfig& config);
void declare_recommend_options(Options& options, AnswerConfig& config);
void declare_serve_options(Options& options, AnswerConfig& config);

}  // namespace squall

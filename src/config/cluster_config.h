#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "config/options.h"

namespace squall {

/// Where and how ranks are started. The declarations say what each field means.
struct ClusterConfig {
  std::filesystem::path workspace;
  std::optional<int64_t> num_trainers;
  std::optional<int64_t> simulate_hosts;
  std::filesystem::path ip_config;
  std::string hosts;
  std::optional<int64_t> ssh_port;
  std::string ssh_username;
  std::string container;
  std::string exec_prefix;
  std::string interface;
  std::optional<int64_t> num_omp_threads;
  Words extra_envs;
  int64_t max_restarts = 0;
  double start_timeout = 60;
  double stop_timeout = 8;
};

void declare_cluster_options(Options& options, ClusterConfig& config);

/// The threads of a rank whose share of its host is `cores`.
int thread_count(const ClusterConfig& config, int cores);

/// Makes the workspace the working folder, and returns whether there is one.
bool enter_workspace(const ClusterConfig& config);

}  // namespace squall

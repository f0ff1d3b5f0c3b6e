#pragma once

#include <functional>
#include <memory>
#include <span>

#include "config/job_config.h"

namespace squall {

/// A command's options, and what it does once the flags are read. `run` owns the variables that the
/// options set, and applies the flags itself.
struct Invocation {
  Options options;
  std::function<void(Options&, std::vector<Setting>)> run;
  /// For a command that a scheduler's tasks run together.
  const ClusterConfig* cluster = nullptr;
};

/// For a command whose options all come from flags.
template <typename Values>
Invocation simple_command(void (*declare)(Options&, Values&), void (*act)(const Values&)) {
  const auto values = std::make_shared<Values>();
  Invocation invocation{{}, [values, act](Options& options, const std::vector<Setting>& flags) {
                          options.apply(flags);
                          options.check_required();
                          options.log_remarks();
                          act(*values);
                        }};
  invocation.options.section("Options");
  declare(invocation.options, *values);
  return invocation;
}

Invocation generate_command();
Invocation construct_command();
Invocation partition_command();
Invocation import_command();
Invocation export_command();
Invocation export_lm_command();
Invocation dataset_command();
Invocation info_command();
Invocation init_command();
Invocation report_command();
Invocation doctor_command();
Invocation launch_command(const Words& command);
Invocation kubernetes_command(const Words& command);

/// Runs the command of this name with these flags, and returns its exit status.
using CommandRunner = std::function<int(const std::string&, const Words&)>;

/// Runs the command that the `arguments` name, as SageMaker's files describe it.
int run_on_sagemaker(const Words& arguments, const CommandRunner& run);

/// `task` is what the command's name promises, if anything.
Invocation job_command(Command command, const std::string& task = {});

Invocation distill_command();
Invocation serve_command();

/// Runs a rank, whose order is in standard input.
void run_rank();

}  // namespace squall

#include "cli/cli.h"

#include <unistd.h>

#include <algorithm>

#include "base/error.h"
#include "base/limits.h"
#include "base/signals.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/parent.h"
#include "cli/rank_order.h"
#include "cluster/launch/agent.h"
#include "cluster/launch/host_check.h"
#include "cluster/launch/launcher.h"
#include "config/completion.h"
#include "config/flags.h"
#include "config/reference.h"
#include "formats/files/leftovers.h"
#include "formats/files/streams.h"

namespace squall {
namespace {

struct Entry {
  std::string name;
  /// Empty for a name that is not listed.
  std::string summary;
  std::function<Invocation()> make;
};

Invocation completion_command();

/// `launched` is what follows the `--` of `launch` or `kubernetes`.
std::vector<Entry> commands(const Words& launched = {}) {
  const auto job = [](Command command, const std::string& task = {}) {
    return [=] { return job_command(command, task); };
  };
  std::vector<Entry> entries = {
      {"generate", "Write a synthetic graph's tables and training configs", generate_command},
      {"construct", "Turn tables into a partitioned graph", construct_command},
      {"partition", "Divide a stored graph, or a data set, afresh", partition_command},
      {"import", "Convert DGL's partitions or chunks, or GSProcessing's output", import_command},
      {"export", "Write a graph's tables back", export_command},
      {"export-lm", "Write a checkpoint's language model for transformers", export_lm_command},
      {"dataset", "Turn a data set of OGB's or IGBH into tables", dataset_command},
      {"info", "Show a partitioned graph's schema and balance", info_command},
      {"init", "Write a first training config for a graph", init_command},
      {"report", "Draw one run's metrics file, or compare several, as an HTML page",
       report_command},
      {"completion", "Print the completion script for bash, zsh or fish", completion_command},
      {"launch", "Run any program on a cluster: launch [OPTIONS] -- COMMAND",
       [launched] { return launch_command(launched); }},
      {"doctor", "Check a cluster before a job", doctor_command},
      {"kubernetes", "Print a Job for kubectl apply: kubernetes [OPTIONS] -- train ...",
       [launched] { return kubernetes_command(launched); }},
      {"train", "Train a model", job(Command::kTrain)},
      {"infer", "Evaluate a checkpoint and write its predictions", job(Command::kInfer)},
      {"embed", "Write a checkpoint's node embeddings", job(Command::kEmbed)},
      {"recommend", "Write each source's best destinations", job(Command::kRecommend)},
      {"serve", "Answer requests over HTTP", serve_command},
      {"distill", "Teach a language model to give stored embeddings from text", distill_command},
      {"sagemaker", "Run as SageMaker's training container: sagemaker train|infer|embed",
       job(Command::kTrain)},
      {"gs_gnn_distillation", "", distill_command},
      {"gs_gen_node_embedding", "", job(Command::kEmbed)}};
  for (const std::string& task : task_names()) {
    entries.push_back({"gs_" + task, "", job(Command::kTrain, task)});
  }
  return entries;
}

void declare_completion(Options& options, Shell& shell) {
  options.choice("shell", shell, {"bash", "zsh", "fish"}, "The shell to complete in.").positional();
}

void print_completion(const Shell& shell) {
  std::vector<CommandWords> words = {{"options", Options()}};
  for (const Entry& entry : commands()) {
    if (!entry.summary.empty()) words.emplace_back(entry.name, entry.make().options);
  }
  fmt::print("{}", completion_script(shell, words));
}

Invocation completion_command() { return simple_command(declare_completion, print_completion); }

std::string usage() {
  std::string text = "Usage: squall COMMAND [OPTIONS]\n\n";
  for (const Entry& entry : commands()) {
    if (!entry.summary.empty()) text += fmt::format("  {:<10} {}\n", entry.name, entry.summary);
  }
  return text +
         "  options    Print the reference of all options, as Markdown\n\n"
         "GraphStorm's names, such as gs_node_classification and gs_gen_node_embedding, work too.\n"
         "'squall COMMAND --help' lists a command's options.\n";
}

std::string reference_page() {
  std::string text =
      "# Options\n\n"
      "`squall options` prints this page. An option `some_name` is the flag `--some-name`, or any\n"
      "unambiguous start of it. For `train`, `infer` and `embed` it is also a key in any section "
      "under\n"
      "`gsf` in the YAML config. A LIST is a YAML list, or words after the flag. A BOOL flag "
      "without a\n"
      "value is true.\n";
  for (const Entry& entry : commands()) {
    const bool is_job = entry.name == "train";
    text += fmt::format("\n## {}\n{}", is_job ? "train, infer and embed" : entry.name,
                        reference_text(entry.make().options, is_job ? "" : "Cluster"));
    if (is_job) break;
  }
  for (const auto& [name, declare] : {std::pair("infer", &declare_pair_options),
                                      std::pair("recommend", &declare_recommend_options),
                                      std::pair("serve", &declare_serve_options)}) {
    AnswerConfig unused;
    Options options;
    declare(options, unused);
    text += fmt::format("\n## {}\n\nIt takes these beside the options above.\n{}", name,
                        reference_text(options, ""));
  }
  return text;
}

/// Only task 0 reads the config, and it alone says what is wrong with the command line.
int follow_task_zero(const TaskPlace& task, Invocation& invocation,
                     std::span<const std::string> flags) {
  try {
    invocation.options.apply(parse_flags(invocation.options, flags));
  } catch (const InputError& error) {
    log_debug("{}", error.what());
  }
  return follow(task, *invocation.cluster);
}

bool asks_for_help(std::span<const std::string> flags) {
  return std::ranges::count(flags, "--help") + std::ranges::count(flags, "-h") > 0;
}

/// Sets `waiting` if other tasks are waiting to hear from this one.
int run_command(const std::string& name, std::span<const std::string> arguments,
                std::optional<TaskPlace>& waiting) {
  const bool wraps = name == "launch" || name == "kubernetes";
  const auto flags_end = wraps ? std::ranges::find(arguments, "--") : arguments.end();
  const std::span flags(arguments.begin(), flags_end);
  const std::vector<Entry> entries =
      commands({flags_end + int{flags_end != arguments.end()}, arguments.end()});

  const auto index = find_named(entries, name);
  if (!index) reject("unknown command {}. {}", quote(name), offer_names(name, names_of(entries)));
  Invocation invocation = entries[*index].make();
  if (asks_for_help(flags)) {
    fmt::print("{}", help_text(invocation.options, name, entries[*index].summary));
    return 0;
  }
  if (has_mortal_starter()) end_with_parent(getppid());
  // A job has a sweeper only if it runs in this process. Otherwise its agents do the sweeping.
  std::optional<Sweeper> sweeper;
  if (invocation.cluster == nullptr) sweeper.emplace();
  const std::optional<TaskPlace> task =
      invocation.cluster != nullptr ? read_task_place() : std::nullopt;
  if (task && task->index > 0) return follow_task_zero(*task, invocation, flags);
  waiting = task;
  invocation.run(invocation.options, parse_flags(invocation.options, flags));
  return 0;
}

int dispatch(const Words& arguments, std::optional<TaskPlace>& waiting) {
  const std::string& name = arguments.front();
  if (name == kAgentCommand) return run_agent(AgentSetup::parse(arguments));
  if (name == kCheckCommand) {
    answer_doctor(HostQuestion::parse(arguments));
  } else if (name == "--help" || name == "-h" || name == "help") {
    fmt::print("{}", usage());
  } else if (name == "--version") {
    fmt::println("squall {}", SQUALL_VERSION);
  } else if (name == "options") {
    fmt::print("{}", reference_page());
  } else if (name == "sagemaker" && !asks_for_help(arguments)) {
    const auto run = [&](const std::string& command, const Words& flags) {
      const int status = run_command(command, flags, waiting);
      waiting.reset();
      return status;
    };
    return run_on_sagemaker({arguments.begin() + 1, arguments.end()}, run);
  } else if (arguments.back() == kPipedFlags && arguments.size() == 2) {
    return run_command(name, read_piped_flags(), waiting);
  } else {
    return run_command(name, std::span(arguments).subspan(1), waiting);
  }
  return 0;
}

}  // namespace

void skip_library_destructors() {
  // The leak sanitizer reports among those destructors.
#ifndef SQUALL_SANITIZED
  on_exit(
      [](int status, void* /*argument*/) {
        std::fflush(nullptr);
        std::_Exit(status);
      },
      nullptr);
#endif
}

int run_cli(const std::vector<std::string>& arguments) {
  open_standard_streams();
  if (arguments.empty()) {
    fmt::print(stderr, "{}", usage());
    return 2;
  }
  allow_many_files();
  if (arguments.front() == kRankCommand) {
    run_rank();
    return 0;
  }
  std::optional<TaskPlace> waiting;
  try {
    exit_on_signals();
    start_logging(LogLevel::kInfo);
    report_failed_reads();
    const int status = dispatch(arguments, waiting);
    waiting.reset();
    if (status == 0) require_streams_written();
    return status;
  } catch (const std::exception& error) {
    const Failure failure = describe_failure(std::current_exception());
    log_text(LogLevel::kError, "error: " + failure.message);
    if (waiting && dynamic_cast<const JobFailed*>(&error) == nullptr)
      dismiss_tasks(*waiting, failure.exit_status);
    return failure.exit_status;
  }
}

}  // namespace squall

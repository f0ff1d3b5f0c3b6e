#include "cli/cli.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "cli/commands.h"
#include "config/flags.h"
#include "config/reference.h"
#include "launch/failure.h"

namespace squall {
namespace {

struct Entry {
  std::string name;
  /// Empty for a name that is not listed.
  std::string summary;
  std::function<Invocation()> make;
};

std::vector<Entry> commands() {
  const auto job = [](Command command, const std::string& task = {}) {
    return [=] { return job_command(command, task); };
  };
  std::vector<Entry> entries = {
      {"generate", "Write a synthetic graph's tables and training configs", generate_command},
      {"construct", "Turn tables into a partitioned graph", construct_command},
      {"info", "Show a partitioned graph's schema and balance", info_command},
      {"train", "Train a model", job(Command::kTrain)},
      {"infer", "Evaluate a checkpoint and write its predictions", job(Command::kInfer)},
      {"embed", "Write a checkpoint's node embeddings", job(Command::kEmbed)},
      {"gs_gen_node_embedding", "", job(Command::kEmbed)}};
  for (const std::string& task : task_names()) {
    entries.push_back({"gs_" + task, "", job(Command::kTrain, task)});
  }
  return entries;
}

std::string usage() {
  std::string text = "Usage: squall COMMAND [OPTIONS]\n\n";
  for (const Entry& entry : commands()) {
    if (!entry.summary.empty()) text += fmt::format("  {:<10} {}\n", entry.name, entry.summary);
  }
  return text +
         "  options    Print the reference of all options, as Markdown\n\n"
         "GraphStorm's names work too: gs_node_classification, gs_link_prediction and\n"
         "gs_gen_node_embedding. 'squall COMMAND --help' lists a command's options.\n";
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
                        reference_text(entry.make().options));
    if (is_job) break;
  }
  return text;
}

void run_command(const std::string& name, std::span<const std::string> arguments) {
  if (name == "--help" || name == "-h" || name == "help") return fmt::print("{}", usage());
  if (name == "--version") return fmt::println("squall {}", SQUALL_VERSION);
  if (name == "options") return fmt::print("{}", reference_page());
  const std::vector<Entry> entries = commands();
  const auto index = find_named(entries, name);
  if (!index) reject("unknown command {}. {}", quote(name), offer_names(name, names_of(entries)));
  Invocation invocation = entries[*index].make();
  if (std::ranges::count(arguments, "--help") + std::ranges::count(arguments, "-h") > 0) {
    return fmt::print("{}", help_text(invocation.options, name, entries[*index].summary));
  }
  invocation.run(invocation.options, parse_flags(invocation.options, arguments));
}

}  // namespace

int run_cli(const std::vector<std::string>& arguments) {
  if (arguments.empty()) {
    fmt::print(stderr, "{}", usage());
    return 2;
  }
  const auto rest = std::span(arguments).subspan(1);
  if (arguments.front() == kRankCommand) {
    run_rank(rest);
    return 0;
  }
  try {
    exit_on_signals();
    start_logging(LogLevel::kInfo);
    run_command(arguments.front(), rest);
    return 0;
  } catch (const std::exception&) {
    const Failure failure = describe_failure(std::current_exception());
    log_text(LogLevel::kError, "error: " + failure.message);
    return failure.exit_status();
  }
}

}  // namespace squall

#include "config/task_keys.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/text.h"

namespace squall {
namespace {

/// The section in which each task key is declared.
const std::map<std::string, std::string, std::less<>>& sections() {
  static const auto kSections = [] {
    TaskConfig unused;
    Options options;
    declare_task_options(options, unused);
    std::map<std::string, std::string, std::less<>> found;
    for (const Option& option : options.all()) found[option.name] = option.section;
    return found;
  }();
  return kSections;
}

/// A task's own batch size keeps its ratio to the job's, so these two stay where they are.
bool is_shared(const Setting& setting, TaskKind kind, Setting::Origin origin) {
  return setting.origin == origin && is_task_key(setting.name) && task_takes(kind, setting.name) &&
         setting.name != "batch_size" && setting.name != "global_batch_size";
}

}  // namespace

bool is_task_key(std::string_view option) { return sections().contains(option); }

bool task_takes(TaskKind kind, std::string_view option) {
  const auto found = sections().find(option);
  if (found == sections().end()) return true;
  const auto among = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::count(names, option) > 0;
  };
  const TaskConfig task{.task = kind};
  const bool on_edges = !task.on_nodes() && !task.on_links();
  const bool has_labels = !task.on_links() && !task.reconstructs();
  if (among({"label_field", "alpha", "infer_all_target_nodes"})) return has_labels;
  if (among({"exclude_training_targets", "reverse_edge_types_map"})) return !task.on_nodes();
  if (among({"target_etype", "remove_target_edge_type"})) return on_edges;
  if (option == "gamma") return !task.reconstructs();
  if (option == "decoder_bias") return !task.on_links();
  if (among({"regression_loss_func", "label_width"})) return has_labels && !task.classifies();
  if (option == "reconstruct_nfeat_name") return kind == TaskKind::kNodeReconstruction;
  if (option == "reconstruct_efeat_name") return kind == TaskKind::kEdgeReconstruction;
  const std::string& section = found->second;
  if (section == "Classification and regression") return task.classifies();
  if (section == "Nodes") return task.on_nodes();
  if (section == "Edges") return on_edges && has_labels;
  if (section == "Link prediction") return task.on_links();
  ensure(section == "Any task", "each section of task keys belongs to some tasks");
  return true;
}

std::vector<Setting> parse_task_words(const Words& words, const std::string& where) {
  TaskConfig unused;
  Options options;
  declare_task_options(options, unused);
  return options.read_words(words, where);
}

void apply_task_settings(TaskConfig& task, std::span<const Setting> settings) {
  Options options;
  declare_task_options(options, task);
  options.apply(settings);
}

std::map<std::string, Words> words_by_type(const Words& words, const Words& types) {
  std::map<std::string, Words> by_type;
  for (const std::string& word : words) {
    const size_t colon = word.find(':');
    const std::string type = word.substr(0, colon);
    if (colon == std::string::npos || std::ranges::count(types, type) == 0)
      reject("{} is not among target_ntype. {}", quote(type), offer_names(type, types));
    by_type[type].push_back(word.substr(colon + 1));
  }
  return by_type;
}

std::vector<TaskEntry> parse_task_entries(const Words& words) {
  const Words kinds = task_kind_names();
  std::vector<TaskEntry> entries;
  for (auto name = words.begin(); name != words.end();) {
    const auto kind = static_cast<TaskKind>(std::ranges::find(kinds, *name) - kinds.begin());
    if (kind == TaskKind::kMultiTask || kind > TaskKind::kEdgeReconstruction)
      reject("multi_task_learning: unknown task {}. {}", quote(*name), offer_names(*name, kinds));
    if (entries.size() == kMostTasks)
      reject("multi_task_learning lists more than the limit of {} tasks", kMostTasks);
    const auto end = std::find_if(name + 1, words.end(), [](const std::string& word) {
      return word.find('=') == std::string::npos;
    });
    entries.push_back({kind, parse_task_words({name + 1, end}, "multi_task_learning: " + *name)});
    name = end;
  }
  if (entries.size() < 2) reject("multi_task_learning needs a list of at least two tasks");
  return entries;
}

void share_with_tasks(Options& options, std::vector<Setting>& settings) {
  using enum Setting::Origin;
  constexpr size_t kMostBytes = size_t{16} << 20;
  const std::vector<Setting> given = effective_settings(settings);
  const std::string several = task_names().back();
  const auto task = find_named(given, "task"), list = find_named(given, several);
  if (!task || !list || !same_value(given[*task].values.front(), several)) return;
  Setting all = given[*list];
  size_t bytes = 0;
  for (const TaskEntry& entry : parse_task_entries(std::exchange(all.values, {}))) {
    std::vector<Setting> keys;
    const auto take = [&](Setting::Origin origin) {
      std::ranges::copy_if(given, std::back_inserter(keys), [&](const Setting& setting) {
        return is_shared(setting, entry.kind, origin);
      });
    };
    take(kFile);
    keys.insert(keys.end(), entry.settings.begin(), entry.settings.end());
    take(kFlag);
    all.values.push_back(task_kind_names()[static_cast<size_t>(entry.kind)]);
    for (const Setting& key : effective_settings(keys)) {
      for (const std::string& value : key.values)
        bytes += all.values.emplace_back(key.name + "=" + value).size();
    }
    if (bytes > kMostBytes)
      reject("the keys of the tasks are together larger than the limit of {} MiB",
             kMostBytes >> 20);
  }
  options.apply({&settings.emplace_back(std::move(all)), 1});
}

}  // namespace squall

#include "config/yaml_file.h"

#include <yaml-cpp/depthguard.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "config/job_config.h"
#include "formats/files/encoding.h"

namespace squall {
namespace {

constexpr std::string_view kByType = "by_target_ntype";
constexpr std::array<std::string_view, 5> kKeysByType = {
    "num_classes", "multilabel", "multilabel_weights", "imbalance_class_weights", "label_field"};

class YamlReader {
 public:
  YamlReader(Options& options, std::string file) : options_(options), file_(std::move(file)) {}

  std::vector<Setting> read(const YAML::Node& root) {
    if (!root.IsMap() || !root["gsf"]) {
      reject("{} is not a training config: it has no top-level key 'gsf'", file_);
    }
    for (const auto& entry : root) {
      const std::string key = entry.first.Scalar();
      if (key == "version" || key == "udf") continue;
      if (key == "gsf" && entry.second.IsMap()) {
        for (const auto& section : entry.second) read_section(section.first, section.second);
      } else if (key != "gsf") {
        // GraphStorm's own tutorials print their sections level with `gsf`.
        read_section(entry.first, entry.second);
      }
    }
    return settings_;
  }

 private:
  std::string place(const YAML::Node& node) const {
    return fmt::format("{}, line {}: ", file_, node.Mark().line + 1);
  }

  void read_section(const YAML::Node& title, const YAML::Node& section) {
    const std::string& name = title.Scalar();
    const Words tasks = task_names();
    if (std::ranges::find(tasks, name) != tasks.end()) {
      settings_.push_back({"task", {name}, place(title) + "task"});
      if (name == tasks.back()) return read_tasks(title, section);
    } else if (const auto task = nearest_name(name, tasks)) {
      reject("{}unknown task {}. Did you mean {}?", place(title), quote(name), quote(*task));
    } else if (name == "lm_model" || !(section.IsMap() || section.IsNull())) {
      return read_key(title, section);
    }
    if (name == "udf" || !section.IsMap()) return;
    std::set<std::string> keys;
    for (const auto& entry : section) {
      if (!keys.insert(entry.first.Scalar()).second)
        reject("{}this section has {} twice", place(entry.first), quote(entry.first.Scalar()));
      read_key(entry.first, entry.second);
    }
  }

  void read_tasks(const YAML::Node& title, const YAML::Node& list) {
    TaskConfig unused;
    Options task_options;
    declare_task_options(task_options, unused);
    Setting all{title.Scalar(), {}, place(title) + title.Scalar()};
    for (const YAML::Node& entry : list) {
      if (!list.IsSequence() || !entry.IsMap() || entry.size() != 1 ||
          !entry.begin()->second.IsMap()) {
        reject("{}: expected a list, with a task's name above its keys in each item", all.where);
      }
      all.values.push_back(entry.begin()->first.Scalar());
      for (const auto& item : entry.begin()->second) {
        // GraphStorm passes over the job's own keys here.
        if (is_for_the_job(task_options, item.first.Scalar())) continue;
        const Setting setting = read_setting(task_options, item.first, item.second);
        for (const std::string& value : setting.values)
          all.values.push_back(setting.name + "=" + value);
      }
    }
    settings_.push_back(std::move(all));
  }

  bool is_for_the_job(const Options& task_options, const std::string& key) const {
    if (find_named(task_options.all(), key) || !find_named(options_.all(), key)) return false;
    log_warning("{}: {} has no effect inside a task. Put it in another section.", file_,
                quote(key));
    return true;
  }

  void read_key(const YAML::Node& key, const YAML::Node& value) {
    Setting setting = read_setting(options_, key, value);
    if (setting.name == kByType && !setting.values.empty()) {
      by_type_.insert(by_type_.end(), setting.values.begin(), setting.values.end());
      setting.values = by_type_;
    }
    settings_.push_back(std::move(setting));
  }

  Setting read_setting(Options& options, const YAML::Node& key, const YAML::Node& value) const {
    const Option& option = options.resolve(key.Scalar(), false, place(key));
    if (option.flag_only) reject("{}give {} as a flag", place(key), option.flag());
    const bool works = option.support == Option::Support::kWorks;
    Setting setting{option.name, {}, place(key) + key.Scalar()};
    const auto add = [&](const std::string& prefix, const YAML::Node& item) {
      if (!item.IsScalar() && works) {
        reject("{}: expected {}, not a map or a nested list. Put quotes around text with a colon.",
               setting.where, option.value_name);
      }
      setting.values.push_back(prefix + item.Scalar());
    };
    const auto add_all = [&](const std::string& prefix, const YAML::Node& items) {
      if (!items.IsSequence()) return items.IsNull() ? void() : add(prefix, items);
      for (const auto& item : items) add(prefix, item);
    };
    if (value.IsMap() && (!works || std::ranges::count(kKeysByType, option.name) > 0)) {
      if (works) setting.name = kByType;
      for (const auto& item : value)
        add_all(item.first.Scalar() + ":" + (works ? option.name + "=" : ""), item.second);
    } else {
      add_all("", value);
    }
    return setting;
  }

  Options& options_;
  std::string file_;
  std::vector<Setting> settings_;
  Words by_type_;
};

}  // namespace

std::vector<Setting> read_yaml_config(Options& options, const std::filesystem::path& file) {
  const std::string text = with_plain_spaces(read_text_file(file, "--cf"));
  try {
    return YamlReader(options, file.string()).read(YAML::Load(text));
  } catch (const YAML::DeepRecursion& error) {
    reject("{} is nested {} levels deep, which is too many", file.string(), error.depth());
  } catch (const YAML::Exception& error) {
    reject("{}, line {}: this is not valid YAML: {}", file.string(), error.mark.line + 1,
           error.msg);
  }
}

std::vector<Setting> recorded_settings(const Options& options, std::span<const Setting> settings) {
  // A job that is given these must not take over the run's own records.
  const Words left_out = {"cf",           "resume",      "metrics_file", "symlink_metrics",
                          "logging_file", "task_tracker"};
  std::vector<Setting> recorded;
  for (const Setting& setting : effective_settings(settings)) {
    if (std::ranges::count(left_out, setting.name) > 0) continue;
    const Option& option = options.all()[find_named(options.all(), setting.name).value_or(0)];
    if (option.section != "Cluster" && option.support == Option::Support::kWorks)
      recorded.push_back(setting);
  }
  return recorded;
}

std::string to_yaml_config(const Options& options, std::span<const Setting> settings) {
  YAML::Node root;
  root["version"] = "1.0";
  for (const Setting& setting : recorded_settings(options, settings)) {
    const Option& option = options.all()[find_named(options.all(), setting.name).value_or(0)];
    root["gsf"]["runtime"][setting.name] = option.form == Option::Form::kList
                                               ? YAML::Node(setting.values)
                                               : YAML::Node(setting.values.front());
  }
  return YAML::Dump(root) + "\n";
}

}  // namespace squall

#include "config/yaml_file.h"

#include <yaml-cpp/yaml.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "config/job_config.h"
#include "config/yaml_tree.h"

namespace squall {
namespace {

constexpr std::string_view kByType = "by_target_ntype";
constexpr std::array<std::string_view, 6> kKeysByType = {
    "num_classes", "multilabel",    "multilabel_weights", "imbalance_class_weights",
    "label_field", "positive_class"};
constexpr size_t kMostUnknownKeys = 10;

class YamlReader {
 public:
  YamlReader(Options& options, const std::filesystem::path& file) : options_(options), tree_(file) {
    declare_task_options(task_options_, unused_);
  }

  std::vector<Setting> read() {
    const YAML::Node& root = tree_.root();
    if (!root.IsMap() || !root["gsf"])
      reject("{} is not a training config: it has no top-level key 'gsf'", tree_.file());
    const bool is_nested = root["gsf"].IsMap();
    for (const auto& [key, value] : tree_.entries(root)) {
      const std::string& name = key.Scalar();
      if (name == "gsf") {
        if (!value.IsMap() && !value.IsNull())
          reject("{}expected sections under 'gsf'", tree_.place(key));
        for (const auto& [title, section] : tree_.entries(value)) read_section(title, section);
      } else if (name != "version" && !(is_nested && only_defines(name, value))) {
        // GraphStorm's own tutorials print their sections level with `gsf`.
        read_section(key, value);
      }
    }
    if (!unknown_.empty()) refuse_unknown_keys();
    if (!by_type_.values.empty()) settings_.push_back(by_type_);
    for (const Setting& setting : misplaced_) check_misplaced(setting);
    return settings_;
  }

 private:
  Setting setting_at(const YAML::Node& key, const std::string& name, Words values = {}) const {
    return {name, std::move(values), tree_.place(key) + key.Scalar(), Setting::Origin::kFile};
  }

  /// Whether a top-level entry is there only for aliases to refer to.
  bool only_defines(const std::string& name, const YAML::Node& value) const {
    return tree_.has_anchor(value) && !find_named(options_.all(), name) &&
           std::ranges::count(task_names(), name) == 0;
  }

  void read_section(const YAML::Node& title, const YAML::Node& section) {
    const std::string& name = title.Scalar();
    const Words tasks = task_names();
    if (name == "udf") return;
    if (std::ranges::count(tasks, name) > 0) {
      name_the_task(title);
      if (name == tasks.back()) return read_tasks(title, section);
      if (!section.IsMap() && !section.IsNull())
        reject("{}expected keys under {}, without hyphens", tree_.place(title), quote(name));
    } else if (name != "lm_model" && !(section.IsMap() || section.IsNull())) {
      return read_key(title, section);
    } else if (name == "lm_model") {
      return read_language_models(title, section);
    } else if (const auto task = nearest_name(name, tasks)) {
      reject("{}unknown task {}. Did you mean {}?", tree_.place(title), quote(name), quote(*task));
    }
    for (const auto& [key, value] : tree_.distinct_entries(section)) read_key(key, value);
  }

  void name_the_task(const YAML::Node& title) {
    const auto option = find_named(options_.all(), "task");
    const bool flag_decides = option && options_.all()[*option].given;
    if (!task_.empty() && task_ != title.Scalar() && !flag_decides) {
      reject("{}{} is a second task, after {}. Remove one, or list both under multi_task_learning.",
             tree_.place(title), quote(title.Scalar()), quote(task_));
    }
    task_ = title.Scalar();
    settings_.push_back(setting_at(title, "task", {task_}));
  }

  void read_tasks(const YAML::Node& title, const YAML::Node& list) {
    Setting all = setting_at(title, title.Scalar());
    const auto expect = [&](bool holds) {
      if (!holds)
        reject("{}: expected a list, with a task's name above its keys in each item", all.where);
    };
    expect(list.IsSequence());
    for (const YAML::Node& item : list) {
      const std::vector<YamlEntry> entries = tree_.entries(item);
      expect(entries.size() == 1);
      const YamlEntry& task = entries.front();
      expect(task.value.IsMap() || task.value.IsNull());
      all.values.push_back(tree_.text(task.key));
      for (const auto& [key, value] : tree_.distinct_entries(task.value)) {
        const Option* option = resolve(key);
        if (option == nullptr) continue;
        Setting setting = read_setting(*option, key, value);
        if (option->support != Option::Support::kWorks) {
          settings_.push_back(std::move(setting));
        } else if (!find_named(task_options_.all(), option->name)) {
          if (!setting.values.empty()) misplaced_.push_back(std::move(setting));
        } else {
          for (const std::string& word : setting.values)
            all.values.push_back(setting.name + "=" + word);
        }
      }
    }
    settings_.push_back(std::move(all));
  }

  /// A task's entry may hold a key of the whole job only if it says what the job does anyway.
  void check_misplaced(const Setting& setting) {
    const auto last =
        std::ranges::find(settings_.rbegin(), settings_.rend(), setting.name, &Setting::name);
    const bool agrees = last == settings_.rend()
                            ? options_.resolve(setting.name, false, "").is_neutral(setting.values)
                            : same_value(join(last->values, " "), join(setting.values, " "));
    if (!agrees)
      reject("{}: all tasks share this key, so one cannot have its own. Put it in another section.",
             setting.where);
  }

  void read_language_models(const YAML::Node& title, const YAML::Node& section) {
    if (!section.IsMap() && !section.IsNull() && lower_case(tree_.text(section)) != "none")
      reject("{}expected node_lm_models under 'lm_model'", tree_.place(title));
    for (const auto& [key, value] : tree_.distinct_entries(section)) read_option(key, value);
  }

  /// Gives a word of the form key=value for each value of a map. The `first` key comes first.
  Words flatten(const YAML::Node& map, const std::string& first) {
    Words words;
    for (const auto& [key, value] : tree_.distinct_entries(map)) {
      const auto add = [&](const YAML::Node& item) {
        if (!item.IsScalar())
          reject("{}expected a value or a list under {}", tree_.place(key), quote(key.Scalar()));
        tree_.charge(key.Scalar().size());
        words.insert(key.Scalar() == first ? words.begin() : words.end(),
                     key.Scalar() + "=" + tree_.text(item));
      };
      if (value.IsSequence() && value.size() == 0) add(YAML::Node("none"));
      if (value.IsSequence()) std::for_each(value.begin(), value.end(), add);
      if (!value.IsSequence() && !value.IsNull()) add(value);
    }
    return words;
  }

  /// The words of an option that YAML writes as sections. Any other gives nothing.
  std::optional<Words> nested_words(const std::string& name, const YAML::Node& key,
                                    const YAML::Node& value) {
    Words words;
    if (name == "training_method" && value.IsMap()) {
      words = {"default"};
      for (const auto& [part, content] : tree_.distinct_entries(value)) {
        if (part.Scalar() == "name") {
          words.front() = tree_.text(content);
        } else if (part.Scalar() == "kwargs" && (content.IsMap() || content.IsNull())) {
          std::ranges::move(flatten(content, ""), std::back_inserter(words));
        } else {
          reject("{}expected name and a section kwargs", tree_.place(part));
        }
      }
      return words;
    }
    if (!name.ends_with("_lm_models") || !value.IsSequence() || value.size() == 0 ||
        !value[0].IsMap())
      return std::nullopt;
    for (const YAML::Node& entry : value) {
      const Words own = flatten(entry, "model_name");
      if (own.empty() || !own.front().starts_with("model_name="))
        reject("{}each entry of {} needs a model_name", tree_.place(key), name);
      words.insert(words.end(), own.begin(), own.end());
    }
    return words;
  }

  void read_key(const YAML::Node& key, const YAML::Node& value) {
    key.Scalar() == "lm_model" ? read_language_models(key, value) : read_option(key, value);
  }

  void read_option(const YAML::Node& key, const YAML::Node& value) {
    const Option* option = resolve(key);
    if (option == nullptr) return;
    if (auto words = nested_words(option->name, key, value))
      return settings_.push_back(setting_at(key, option->name, std::move(*words)));
    Setting setting = read_setting(*option, key, value);
    if (setting.name != kByType) return settings_.push_back(std::move(setting));
    if (by_type_.values.empty()) by_type_ = setting_at(key, setting.name);
    std::ranges::move(setting.values, std::back_inserter(by_type_.values));
  }

  /// Returns null for an unknown key, which is reported together with the others.
  const Option* resolve(const YAML::Node& key) {
    try {
      return &options_.resolve(key.Scalar(), false, tree_.place(key));
    } catch (const InputError& error) {
      if (std::ranges::count(unknown_, error.what()) == 0) unknown_.emplace_back(error.what());
    }
    if (unknown_.size() == kMostUnknownKeys) refuse_unknown_keys();
    return nullptr;
  }

  [[noreturn]] void refuse_unknown_keys() const {
    reject("{}", replace_all(join(unknown_, "\n"), "\n" + tree_.file() + ",", " Also,"));
  }

  Setting read_setting(const Option& option, const YAML::Node& key, const YAML::Node& value) {
    if (option.flag_only) reject("{}give {} as a flag", tree_.place(key), option.flag());
    const bool works = option.support == Option::Support::kWorks;
    Setting setting = setting_at(key, option.name);
    const auto add = [&](const std::string& prefix, const YAML::Node& item) {
      if (item.IsNull() && option.name == "mask_fields") {
        setting.values.emplace_back(kNoSplit);
        return;
      }
      if (item.IsNull() && works) reject("{}: an item of the list is empty", setting.where);
      if (!item.IsScalar() && works) {
        reject("{}: expected {}, not a map or a nested list. Put quotes around text with a colon.",
               setting.where, option.value_name);
      }
      tree_.charge(prefix.size());
      setting.values.push_back(prefix + tree_.text(item));
    };
    const auto add_all = [&](const std::string& prefix, const YAML::Node& items) {
      if (!items.IsSequence()) return items.IsNull() ? void() : add(prefix, items);
      for (const auto& item : items) add(prefix, item);
    };
    if (value.IsMap() && (!works || std::ranges::count(kKeysByType, option.name) > 0)) {
      if (works) setting.name = kByType;
      for (const auto& [type, own] : tree_.distinct_entries(value))
        add_all(type.Scalar() + ":" + (works ? option.name + "=" : ""), own);
    } else {
      add_all("", value);
    }
    return setting;
  }

  Options& options_;
  YamlTree tree_;
  TaskConfig unused_;
  Options task_options_;
  std::string task_;
  std::vector<Setting> settings_, misplaced_;
  Setting by_type_;
  Words unknown_;
};

}  // namespace

std::vector<Setting> read_yaml_config(Options& options, const std::filesystem::path& file) {
  return YamlReader(options, file).read();
}

std::vector<Setting> recorded_settings(const Options& options, std::span<const Setting> settings) {
  // A job that is given these must not take over the run's own records.
  const Words left_out = {"cf",           "resume",          "overwrite",
                          "metrics_file", "symlink_metrics", "logging_file",
                          "task_tracker"};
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

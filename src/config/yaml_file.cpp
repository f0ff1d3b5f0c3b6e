#include "config/yaml_file.h"

#include <yaml-cpp/depthguard.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <set>

#include "base/encoding.h"
#include "base/error.h"
#include "base/text.h"
#include "config/job_config.h"

namespace squall {
namespace {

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

  void read_key(const YAML::Node& key, const YAML::Node& value) {
    const Option& option = options_.resolve(key.Scalar(), false, place(key));
    if (option.flag_only) reject("{}give {} as a flag", place(key), option.flag());
    Setting setting{option.name, {}, place(key) + key.Scalar()};
    const auto add = [&](const YAML::Node& item) {
      if (!item.IsScalar() && option.support == Option::Support::kWorks) {
        reject("{}: expected {}, not a map or a nested list. Put quotes around text with a colon.",
               setting.where, option.value_name);
      }
      setting.values.push_back(item.IsScalar() ? item.Scalar() : "{...}");
    };
    if (value.IsSequence()) {
      for (const auto& item : value) add(item);
    } else if (!value.IsNull()) {
      add(value);
    }
    settings_.push_back(std::move(setting));
  }

  Options& options_;
  std::string file_;
  std::vector<Setting> settings_;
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

}  // namespace squall

// Every flag and key takes effect or is refused. A flag is meant for this very job, so it is always
// refused if it is idle. A file may be shared among jobs, so an idle key is passed over, with a
// note, where the user has plainly chosen to go without the part that it describes:
// - the key is another task's;
// - it is a detail of the part, and the option that leaves the part out was given;
// - it asks for the part, and a flag has since left the part out.
#include "learn/plan/requests.h"

#include "base/log.h"
#include "base/text.h"
#include "config/task_keys.h"
#include "learn/checkpoint/run_folder.h"
#include "learn/plan/idle_options.h"

namespace squall {
namespace {

using Origin = Setting::Origin;
using Settings = std::vector<Setting>;

const Setting* find_setting(const Settings& settings, std::string_view name) {
  const auto index = find_named(settings, name);
  return index ? &settings[*index] : nullptr;
}

/// Of the two names for the decoder of links, a flag overrides a key. Equals must agree.
void check_decoder_names(const Settings& settings) {
  const Setting *old = find_setting(settings, "use_dot_product"),
                *named = find_setting(settings, "lp_decoder_type");
  if (old == nullptr || named == nullptr || old->origin != named->origin) return;
  if (same_value(old->values.front(), "true") == same_value(named->values.front(), "dot_product"))
    return;
  reject("{} contradicts lp_decoder_type {}. Remove one of them.", old->where,
         quote(named->values.front()));
}

class RequestCheck {
 public:
  RequestCheck(const Plan& plan, const Options& options, std::span<const Setting> settings)
      : plan_(plan), options_(options), given_(effective_settings(settings)) {
    std::erase_if(given_,
                  [](const Setting& setting) { return setting.origin == Origin::kProgram; });
    for (const TaskPlan& task : plan.tasks) idle_.push_back(idle_options(plan, task));
    own_ = own_settings();
  }

  void run() {
    if (plan_.trains()) check_decoder_names(given_);
    for (const Setting& setting : given_) check_for_all_tasks(setting);
    for (size_t task = 0; task < own_.size(); ++task) {
      if (plan_.trains()) check_decoder_names(own_[task]);
      for (const Setting& setting : own_[task]) {
        if (const auto idleness = idleness_of(setting, task)) judge(setting, *idleness, task);
      }
    }
    for (const auto& [why, names] : notes_)
      log_info("note: ignoring {}, as {}", join(names, ", "), why);
  }

 private:
  /// For each task, the keys that the user gave it alone.
  std::vector<Settings> own_settings() const {
    std::vector<Settings> all(plan_.tasks.size());
    const Setting* list =
        find_setting(given_, plan_.is_multi_task() ? "multi_task_learning" : "by_target_ntype");
    if (list == nullptr) return all;
    if (plan_.is_multi_task()) {
      std::ranges::transform(parse_task_entries(list->values), all.begin(), &TaskEntry::settings);
    } else if (plan_.config.on_nodes()) {
      const Words& types = plan_.config.target_ntype;
      std::map<std::string, Words> words = words_by_type(list->values, types);
      for (size_t i = 0; i < types.size(); ++i)
        all[i] = parse_task_words(words[types[i]], "node type " + types[i]);
    }
    for (Settings& settings : all) {
      std::erase_if(settings, [&](const Setting& setting) {
        const Setting* shared = find_setting(given_, setting.name);
        return shared != nullptr && shared->values == setting.values;
      });
      for (Setting& setting : settings) setting.origin = list->origin;
    }
    return all;
  }

  std::optional<Idleness> idleness_of(const Setting& setting, size_t task) const {
    const auto option = find_named(options_.all(), setting.name);
    if (!option || options_.all()[*option].is_neutral(setting.values)) return std::nullopt;
    if (!task_takes(plan_.tasks[task].config.task, setting.name))
      return Idleness{Idleness::Kind::kOtherTask, "only other tasks use that"};
    const auto found = idle_[task].find(setting.name);
    return found == idle_[task].end() ? std::nullopt : std::optional(found->second);
  }

  /// A task's own batch size replaces the job's, unless the job has both and so gives it a ratio.
  bool has_own_batch(const Setting& setting, size_t task) const {
    if (setting.name != "batch_size" && setting.name != "global_batch_size") return false;
    const TaskConfig& own = plan_.tasks[task].config;
    const bool scales = plan_.config.batch_size && plan_.config.global_batch_size;
    return plan_.trains() && plan_.is_multi_task() &&
           (own.global_batch_size || (own.batch_size && !scales));
  }

  void check_for_all_tasks(const Setting& setting) {
    std::optional<Idleness> reason;
    size_t whose = 0;
    for (size_t task = 0; task < plan_.tasks.size(); ++task) {
      std::optional<Idleness> idleness = idleness_of(setting, task);
      if (has_own_batch(setting, task))
        idleness = {Idleness::Kind::kDetail, "each task has its own batch size"};
      if (!idleness) return;
      if (reason && reason->kind <= idleness->kind) continue;
      reason = idleness;
      whose = task;
    }
    if (reason) judge(setting, *reason, whose);
  }

  bool is_excused(const Idleness& idleness, size_t task) const {
    const Setting* cause = find_setting(given_, idleness.cause);
    if (idleness.kind == Idleness::Kind::kRequest) {
      // The config that a run saved has its flags as keys.
      return cause != nullptr &&
             (cause->origin == Origin::kFlag || plan_.config.cf.filename() == kRunConfigFile);
    }
    return idleness.cause.empty() || cause != nullptr || find_named(own_[task], idleness.cause);
  }

  void judge(const Setting& setting, const Idleness& idleness, size_t task) {
    if (setting.origin == Origin::kFlag || !is_excused(idleness, task)) {
      reject("{} {} would be ignored, as {}. {}", setting.where, quote(join(setting.values, " ")),
             idleness.why,
             setting.origin == Origin::kFlag ? "Leave it out."
                                             : "Remove it, or change the job to suit it.");
    }
    Words& names = notes_[idleness.why];
    if (std::ranges::count(names, setting.name) == 0) names.push_back(setting.name);
  }

  const Plan& plan_;
  const Options& options_;
  Settings given_;
  /// These two are by task.
  std::vector<Settings> own_;
  std::vector<std::map<std::string, Idleness>> idle_;
  std::map<std::string, Words> notes_;
};

}  // namespace

void check_requests(const Plan& plan, const Options& options, std::span<const Setting> settings) {
  RequestCheck(plan, options, settings).run();
}

}  // namespace squall

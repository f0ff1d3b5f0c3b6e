#include "learn/buckets/job_buckets.h"

#include <future>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "base/uris.h"
#include "engine/output/result_record.h"
#include "formats/files/files.h"
#include "formats/locations/objects.h"
#include "graph/fitted_description.h"
#include "learn/checkpoint/checkpoint_info.h"
#include "learn/checkpoint/run_folder.h"

namespace squall {
namespace fs = std::filesystem;
namespace {

struct Output {
  const char* option;
  fs::path JobConfig::* path;
};

constexpr std::array kOutputs = {Output{"metrics_file", &JobConfig::metrics_file},
                                 Output{"save_model_path", &JobConfig::save_model_path},
                                 Output{"save_embed_path", &JobConfig::save_embed_path},
                                 Output{"save_prediction_path", &JobConfig::save_prediction_path}};

/// Only training writes checkpoints.
bool is_written(const Output& output, const JobConfig& config) {
  return output.path != &JobConfig::save_model_path || config.command == Command::kTrain;
}

ObjectRole role_in_outputs(const fs::path& name) {
  const std::string file = name.filename();
  if (file == kCheckpointInfoFile || file == kResultRecordFile) return ObjectRole::kRecord;
  if (is_checkpoint_file(file)) return ObjectRole::kPart;
  if (is_name_of_run(file) && name.has_extension()) return ObjectRole::kRecord;
  return sort_of_file(file) ? ObjectRole::kTable : ObjectRole::kForeign;
}

/// The metrics file, or one to which earlier lines of it were moved.
bool is_of_metrics(const fs::path& uri, const fs::path& metrics) {
  return !metrics.empty() && uri.parent_path().native() == metrics.parent_path().native() &&
         (uri.filename() == metrics.filename() ||
          uri.filename().string().starts_with(metrics.stem().string() + ".earlier-"));
}

MirrorRules rules_of_metrics(const fs::path& uri, bool may_resume) {
  return {.role =
              [uri](const fs::path& name) {
                return is_of_metrics(uri.parent_path() / name, uri) ? ObjectRole::kRecord
                                                                    : ObjectRole::kOutside;
              },
          .is_read = [=](const fs::path& name,
                         int64_t /*bytes*/) { return may_resume || name == uri.filename(); },
          .option = "metrics_file",
          .file = uri.filename()};
}

/// What lies in another of the job's `folders`, or is of its `metrics`, is left to that mirror.
MirrorRules rules_of_folder(const std::string& uri, const std::string& option,
                            const std::map<std::string, std::string>& folders,
                            const std::string& metrics) {
  const auto role = [=](const fs::path& name) {
    const std::string object = uri + "/" + name.native();
    const bool is_inner = std::ranges::any_of(folders, [&](const auto& other) {
      return other.first.size() > uri.size() && object.starts_with(other.first + "/");
    });
    return is_inner || is_of_metrics(object, metrics) ? ObjectRole::kOutside
                                                      : role_in_outputs(name);
  };
  const auto is_read = [](const fs::path& name, int64_t /*bytes*/) {
    return role_in_outputs(name) == ObjectRole::kRecord && !name.native().starts_with("earlier-") &&
           !name.native().starts_with("_earlier-") &&
           (name.filename() == kResultRecordFile || std::ranges::distance(name) <= 2);
  };
  return {.role = role, .is_read = is_read, .option = option, .guards_parts = true};
}

}  // namespace

fs::path JobBuckets::fetch_checkpoint(const JobConfig& config) {
  if (!checkpoint_) checkpoint_.emplace(config.restore_model_path, config.scratch_path);
  checkpoint_->fetch();
  return checkpoint_->path();
}

void JobBuckets::localise(JobConfig& config, bool leads) {
  root_ = scratch_place(config.scratch_path) / scratch_name_;
  has_graph_ = is_uri(config.part_config);
  config.part_config = graph_.emplace(config.part_config, config.scratch_path).manifest_file();
  if (leads && !checkpoint_) checkpoint_.emplace(config.restore_model_path, config.scratch_path);
  if (leads) config.restore_model_path = checkpoint_->path();
  for (const Output& output : kOutputs) {
    fs::path& path = config.*output.path;
    if (!is_uri(path)) continue;
    has_outputs_ = true;
    path = copy_path(root_, plain_uri(path.native()));
  }
}

std::string JobBuckets::uri_of(const fs::path& output) const { return uri_of_copy(root_, output); }

fs::path JobBuckets::original(const fs::path& output) const {
  return uri_of(output).empty() ? output : fs::path(uri_of(output));
}

void JobBuckets::check_outputs(const JobConfig& config) const {
  for (const Output& output : kOutputs) {
    const std::string uri = uri_of(config.*output.path);
    if (uri.empty() || !is_written(output, config)) continue;
    if (output.path != &JobConfig::metrics_file) {
      require_place_for_folder(uri, output.option);
      continue;
    }
    require_bucket(uri, output.option);
    if (const auto found = find_object(uri); found && found->is_folder)
      reject("metrics_file {} is a folder; name a file", quote(uri));
    if (fs::path(uri).filename().string().starts_with('.'))
      reject("metrics_file {} is hidden, and in a bucket such names are Squall's own", quote(uri));
  }
  const fs::path restored = checkpoint_ ? checkpoint_->uri() : "";
  if (config.command == Command::kTrain && !restored.empty() &&
      restored.parent_path().native() == uri_of(config.save_model_path)) {
    reject(
        "training would overwrite the checkpoint {} that it starts from. Give another "
        "save_model_path, or go on with --resume instead.",
        restored.string());
  }
}

void JobBuckets::open_mirrors(const JobConfig& config, double seconds_to_wait) {
  const std::string metrics = uri_of(config.metrics_file);
  std::map<std::string, std::string> folders;
  for (const Output& output : std::span(kOutputs).subspan(1)) {
    const std::string uri = uri_of(config.*output.path);
    if (!uri.empty() && is_written(output, config)) folders.emplace(uri, output.option);
  }
  // The claims of a job that was killed are all waited for at once.
  std::vector<std::future<std::unique_ptr<Mirror>>> opening;
  const auto open = [&](const std::string& uri, MirrorRules rules) {
    rules.seconds = seconds_to_wait;
    opening.push_back(std::async(std::launch::async, [this, uri, rules] {
      return std::make_unique<Mirror>(uri, copy_path(root_, uri), rules);
    }));
  };
  if (!metrics.empty())
    open(fs::path(metrics).parent_path(), rules_of_metrics(metrics, config.resume));
  for (const auto& [uri, option] : folders)
    open(uri, rules_of_folder(uri, option, folders, metrics));
  for (auto& mirror : opening) mirrors_.push_back(mirror.get());
}

/// The mirror of the metrics comes first, and may have the same folder.
Mirror* JobBuckets::mirror_of(const fs::path& folder) const {
  if (uri_of(folder).empty()) return nullptr;
  Mirror* found = nullptr;
  for (const auto& mirror : mirrors_) {
    if (uri_of(mirror->folder()) == uri_of(folder)) found = mirror.get();
  }
  return found;
}

void JobBuckets::fetch_run(const JobConfig& config, const std::string& token) {
  Mirror* const mirror = mirror_of(config.save_model_path);
  const fs::path newest = mirror != nullptr ? newest_checkpoint(mirror->folder(), token) : "";
  if (newest.empty()) return;
  const RunState state = read_run_state(newest).value_or(RunState());
  if (state.subject.is_null()) {
    reject("{} is of format 1, and can be resumed only from a local folder. Copy the run to one.",
           newest.string());
  }
  std::set<fs::path> needed = {newest.filename()};
  if (config.writes_results()) {
    needed.insert(state.best_checkpoint);
    if (const auto end = read_end_of_run(mirror->folder())) needed.insert(end->best_checkpoint);
  }
  mirror->fetch([&](const fs::path& name) {
    return name.has_parent_path() && needed.contains(name.parent_path()) &&
           is_checkpoint_file(name.filename());
  });
}

void JobBuckets::open(const JobConfig& config, const Layout& layout,
                      const std::optional<std::string>& resumed_token, double seconds_to_wait) {
  // Other ranks stage their files there.
  if (has_outputs_) scratch_.emplace(config.scratch_path, scratch_name_);
  if (layout.rank == 0) {
    open_mirrors(config, seconds_to_wait);
    if (resumed_token) fetch_run(config, *resumed_token);
    if (checkpoint_) checkpoint_->fetch();
  }
  if (graph_) graph_->fetch_partitions(layout);
}

void JobBuckets::push() {
  for (const auto& mirror : mirrors_) mirror->push();
}

void JobBuckets::release_checkpoints(const Words& kept) {
  for (const auto& mirror : mirrors_) {
    mirror->release([&](const fs::path& name) {
      return name.extension() == ".squall" &&
             std::ranges::count(kept, name.parent_path().native()) == 0;
    });
  }
}

void JobBuckets::prepare_results(const JobConfig& config, const std::string& run) {
  push();
  release_checkpoints({});
  for (const fs::path& folder : {config.save_embed_path, config.save_prediction_path}) {
    Mirror* const mirror = mirror_of(folder);
    if (mirror == nullptr) continue;
    mirror->pull();
    const Json record = read_result_record(folder);
    // Another run's are moved aside unread.
    if (!run.empty() && !config.overwrite && record.at("from_training") == true &&
        record.value("run", Json()) != run) {
      continue;
    }
    const bool embeds = folder == config.save_embed_path;
    mirror->fetch([&](const fs::path& name) {
      const std::optional<ResultSort> sort = sort_of_file(name.filename());
      return sort && record.at("files").contains(name) && (embeds || !is_of_embeddings(*sort));
    });
  }
}

}  // namespace squall

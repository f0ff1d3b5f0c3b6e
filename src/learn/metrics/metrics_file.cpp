#include "learn/metrics/metrics_file.h"

#include <fmt/format.h>

#include "base/error.h"
#include "base/signals.h"
#include "base/text.h"
#include "formats/files/json.h"
#include "formats/files/mapping.h"
#include "formats/files/streams.h"
#include "learn/metrics/earlier_events.h"

namespace squall {
namespace fs = std::filesystem;
namespace {

std::vector<std::pair<std::string, Scores>> evaluated_splits(const Evaluation& evaluation) {
  std::vector<std::pair<std::string, Scores>> splits;
  if (!evaluation.validation.empty()) splits.emplace_back("val", evaluation.validation);
  if (!evaluation.test.empty()) splits.emplace_back("test", evaluation.test);
  return splits;
}

/// A job that was killed may have left a part of a line.
size_t size_of_whole_lines(const fs::path& path) {
  const Mapping mapping = Mapping::of_file(path);
  const std::span<const std::byte> bytes = mapping.bytes();
  return bytes.rend() - std::find(bytes.rbegin(), bytes.rend(), std::byte{'\n'});
}

}  // namespace

bool stores_events(const fs::path& path) { return !path.empty() && !is_stream(path); }

std::string describe(const Evaluation& evaluation) {
  constexpr size_t kMostShown = 12;
  std::vector<std::string> parts;
  for (const auto& [split, scores] : evaluated_splits(evaluation)) {
    for (const auto& [name, value] : std::span(scores).first(std::min(scores.size(), kMostShown))) {
      parts.push_back(fmt::format("{} {} {:.4f}", split, name, value));
    }
  }
  return join(parts, ", ");
}

MetricsFile::MetricsFile(const std::filesystem::path& path, EarlierEvents earlier,
                         const std::filesystem::path& tensorboard_folder) {
  if (!tensorboard_folder.empty()) events_.emplace(tensorboard_folder);
  if (path.empty()) return;
  std::filesystem::create_directories(std::filesystem::absolute(path).parent_path());
  if (stores_events(path) && fs::exists(path) && fs::file_size(path) > 0) {
    if (earlier == EarlierEvents::kSetAside) keep_earlier_events(path);
    fs::resize_file(path, earlier == EarlierEvents::kContinued ? size_of_whole_lines(path) : 0);
  }
  file_.emplace(path, /*append=*/true);
}

void MetricsFile::write(const std::string& line) {
  try {
    if (file_) file_->write(line + "\n");
  } catch (const RunError&) {
    // A closed pipe ends the job too, but only once it has saved its work.
    if (!has_pipe_closed()) throw;
    file_.reset();
  }
}

void MetricsFile::start(std::optional<int64_t> step, const Json& facts) {
  // In TensorBoard, a score at step 0 would hide training's later ones of the same name.
  tag_prefix_ = step ? "" : "infer/";
  if (events_ && step) events_->start_at(*step + 1);
  Json event = {{"event", "start"}, {"step", step.value_or(0)}};
  event.update(facts);
  // The facts may hold a path, which need not be UTF-8. Invalid bytes are replaced, since the
  // library would otherwise throw.
  write(event.dump(-1, ' ', false, Json::error_handler_t::replace));
}

void MetricsFile::step(const StepRecord& record) {
  if (events_) events_->add("train/loss", record.loss, record.step);
  write(Json{{"event", "step"},
             {"epoch", record.epoch},
             {"step", record.step},
             {"loss", record.loss},
             {"seconds", record.seconds},
             {"first_layer_dests", record.first_layer_dests},
             {"edges", record.edges},
             {"segments", record.segments},
             {"inputs", record.inputs},
             {"learnable_inputs", record.learnable_inputs},
             {"bytes_sent", record.bytes_sent}}
            .dump());
}

void MetricsFile::epoch(const StepRecord& last, std::span<const Breakdown> ranks) {
  Json event = {{"event", "epoch"}, {"epoch", last.epoch}, {"step", last.step}};
  for (const Breakdown& rank : ranks) event["ranks"].push_back(rank.to_json());
  write(event.dump());
}

void MetricsFile::evaluation(const Evaluation& evaluation) {
  for (const auto& [split, scores] : evaluated_splits(evaluation)) {
    Json event = {{"event", "eval"},
                  {"epoch", evaluation.epoch},
                  {"step", evaluation.step},
                  {"split", split}};
    for (const auto& [name, value] : scores) {
      event[name] = value;
      if (events_) events_->add(tag_prefix_ + split + "/" + name, value, evaluation.step);
    }
    write(event.dump());
  }
}

void MetricsFile::done(const Evaluation& best) {
  Json event = {{"event", "done"}, {"best_epoch", best.epoch}, {"best_step", best.step}};
  for (const auto& [split, scores] : evaluated_splits(best)) {
    for (const auto& [name, value] : scores) event[split][name] = value;
  }
  write(event.dump());
}

}  // namespace squall

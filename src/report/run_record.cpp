// Replays the events of a metrics file into a record of the run. A resumed run appends to the same
// file and may repeat steps, so each start event discards what was recorded after the step at which
// it starts. The file may still be growing, so an unfinished last line is ignored.
#include "report/run_record.h"

#include <fstream>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "formats/files/encoding.h"
#include "formats/files/files.h"
#include "formats/files/json.h"

namespace squall {
namespace {

constexpr size_t kLongestLine = 64 << 20;

void forget_after(int64_t step, RunRecord& run) {
  const auto cut = [&](auto& by_step) { by_step.erase(by_step.upper_bound(step), by_step.end()); };
  cut(run.losses);
  cut(run.step_seconds);
  cut(run.epochs);
  for (auto& [metric, splits] : run.scores) {
    for (auto& [split, series] : splits) cut(series);
  }
  run.best_step.reset();
  run.best.clear();
}

void read_start(const Json& event, RunRecord& run) {
  forget_after(event.at("step"), run);
  const Json& graph = event.at("graph");
  graph.at("graph_name").get_to(run.graph);
  graph.at("part_method").get_to(run.part_method);
  run.edge_cut = graph.at("edge_cut");
  run.parts.clear();
  for (const Json& part : graph.at("parts")) {
    for (const char* name : {"nodes", "edges", "train"}) run.parts[name].push_back(part.at(name));
  }
  event.at("device").get_to(run.device);
  run.hosts = event.at("hosts");
  run.ranks_per_host = event.at("ranks_per_host");
  run.threads = event.at("threads");
  run.config = event.at("config").get<decltype(run.config)>();
}

void read_epoch(const Json& event, RunRecord& run) {
  std::vector<RankTotals> ranks;
  for (const Json& rank : event.at("ranks")) {
    RankTotals& totals = ranks.emplace_back();
    for (size_t i = 0; i < totals.seconds.size(); ++i)
      totals.seconds[i] = rank.at(RankTotals::kPhases[i]);
    totals.steps = rank.at("steps");
    totals.bytes_sent = rank.at("bytes_sent");
    totals.remote_inputs = rank.at("remote_inputs");
    totals.cache_hits = rank.at("cache_hits");
  }
  if (total_of(ranks).steps > 0) run.epochs[event.at("step")] = std::move(ranks);
}

/// Returns the scores in an event. A score that is undefined was written as null, and is left out.
std::map<std::string, double> scores_in(const Json& object) {
  std::map<std::string, double> scores;
  for (const auto& item : object.items()) {
    if (item.value().is_number() && item.key() != "epoch" && item.key() != "step")
      scores[item.key()] = item.value();
  }
  return scores;
}

void read_event(const Json& event, RunRecord& run) {
  const std::string kind = event.at("event");
  if (kind == "start") read_start(event, run);
  if (kind == "epoch") read_epoch(event, run);
  if (kind == "step") {
    if (event.at("loss").is_number()) run.losses[event.at("step")] = event.at("loss");
    if (event.contains("seconds")) run.step_seconds[event.at("step")] = event.at("seconds");
  }
  if (kind == "eval") {
    for (const auto& [metric, value] : scores_in(event))
      run.scores[metric][event.at("split")][event.at("step")] = value;
  }
  if (kind != "done") return;
  run.best_step = event.value("best_step", int64_t{0});
  for (const char* split : {"val", "test"}) {
    if (event.contains(split)) run.best[split] = scores_in(event.at(split));
  }
}

class LineReader {
 public:
  LineReader(const std::filesystem::path& file, RunRecord& run) : file_(file), run_(run) {}

  void add(const std::string& text) {
    pending_ += text;
    size_t start = 0;
    for (size_t end = 0; (end = pending_.find_first_of("\r\n", start)) != std::string::npos;) {
      read(std::string_view(pending_).substr(start, end - start));
      line_ += int{pending_[end] == '\n'};
      start = end + 1;
    }
    pending_.erase(0, start);
    if (pending_.size() > kLongestLine) reject("{} is not a metrics file", file_.string());
  }

  void finish() {
    // A last line that is cut short is still being written.
    if (events_ == 0 || Json::accept(pending_)) read(pending_);
    if (events_ == 0) reject("{} has no events yet", file_.string());
  }

 private:
  /// Lines of several runs can meet in a stream, and then only the last run's count.
  void begin_run(const Json& id) {
    if (std::exchange(id_, id) != id) run_ = {run_.name};
  }

  void read(std::string_view line) {
    if (trim(line).empty()) return;
    const std::string where = fmt::format("{}, line {}", file_.string(), line_);
    try {
      const Json event = parse_json(line, where);
      if (event.at("event") == "start") begin_run(event.value("run", Json("")));
      read_event(event, run_);
    } catch (const Json::exception& error) {
      reject("{} is not an event of a --metrics-file: {}", where, json_message(error));
    }
    ++events_;
  }

  const std::filesystem::path& file_;
  RunRecord& run_;
  Json id_ = "";
  std::string pending_;
  int64_t line_ = 1, events_ = 0;
};

}  // namespace

RankTotals& RankTotals::operator+=(const RankTotals& other) {
  for (size_t i = 0; i < seconds.size(); ++i) seconds[i] += other.seconds[i];
  steps += other.steps;
  bytes_sent += other.bytes_sent;
  remote_inputs += other.remote_inputs;
  cache_hits += other.cache_hits;
  return *this;
}

RankTotals total_of(const std::vector<RankTotals>& ranks) {
  RankTotals total;
  for (const RankTotals& rank : ranks) total += rank;
  return total;
}

std::vector<RankTotals> RunRecord::ranks() const {
  std::vector<RankTotals> totals(epochs.empty() ? 0 : epochs.rbegin()->second.size());
  for (const auto& [step, some] : epochs) {
    if (some.size() != totals.size()) continue;
    for (size_t rank = 0; rank < some.size(); ++rank) totals[rank] += some[rank];
  }
  return totals;
}

RunRecord read_run_record(const std::filesystem::path& file) {
  require_file(file, "the metrics file");
  std::ifstream stream(file, std::ios::binary);
  if (!stream) reject("cannot read {}: {}", file.string(), system_message());
  RunRecord run{file.string()};
  TextDecoder decoder(file);
  LineReader reader(file, run);
  for (std::string piece(1 << 20, 0); !piece.empty();) {
    piece.resize(stream.read(piece.data(), std::ssize(piece)).gcount());
    reader.add(decoder.decode(piece));
  }
  reader.finish();
  return run;
}

}  // namespace squall

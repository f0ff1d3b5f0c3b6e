#include "api/convert.h"
#include "api/state.h"
#include "engine/fetch/directory.h"
#include "engine/output/result_files.h"
#include "engine/output/result_record.h"
#include "formats/files/claims.h"
#include "graph/type_file_name.h"

namespace squall::api {
namespace {

constexpr int64_t kRowsInRound = 1 << 16;
constexpr double kSecondsForClaim = 2;

void check(ResultKind kind, const Results& results) {
  const int64_t given =
      results.classes.empty() ? results.vectors.rows : std::ssize(results.classes);
  if (given != std::ssize(results.nodes))
    reject("there are {} results for {} nodes", given, results.nodes.size());
  if (kind == ResultKind::kEmbeddings && !results.classes.empty())
    reject("embeddings are floats, and these are whole numbers");
  if (results.classes.empty() && given > 0 && results.vectors.width == 0)
    reject("the results are vectors without any numbers");
  if (results.class_names.empty()) return;
  if (results.classes.empty() && given > 0)
    reject("class_names go with one class for each node, not with vectors");
  for (const int64_t number : results.classes) {
    if (number < 0 || number >= std::ssize(results.class_names))
      reject("class {} has no name among the {} class_names", number, results.class_names.size());
  }
}

}  // namespace

void Graph::write(const std::filesystem::path& folder, const std::string& type, ResultKind kind,
                  const Results& results) const {
  const int index = state->type(type);
  const NodeType& info = state->graph.schema().node_types[index];
  Group& group = state->ranks->group();
  Descriptor claim;
  state->ranks->check_together([&] {
    check(kind, results);
    check_nodes(info, results.nodes);
    if (group.rank() != 0) return;
    require_writable_folder(folder / type_file_name(info.name), "the folder for the results");
    claim = claim_folder(folder, "the folder for the results", kSecondsForClaim);
    recover_result_folder(folder);
  });
  const JobConfig defaults;
  ResultFolder result_folder(folder, {});
  ResultFiles files(kind == ResultKind::kEmbeddings ? squall::ResultKind::kEmbeddings
                                                    : squall::ResultKind::kNodePredictions,
                    result_folder, type_file_name(info.name), defaults, group);
  const int64_t total = std::ssize(results.nodes);
  for (int64_t next = 0; group.any("more results", next < total);) {
    const int64_t count = std::min(kRowsInRound, total - next);
    const Distinct distinct(state->graph, index, results.nodes.subspan(next, count));
    const RawIds raw = find_raw_ids(state->graph, group, distinct.nodes)[index];
    ResultRows rows{.ids = {raw.select(distinct.places)}, .class_names = results.class_names};
    if (results.classes.empty()) rows.vectors.width = results.vectors.width;
    for (const int64_t end = next + count; next < end; ++next) {
      results.classes.empty() ? rows.vectors.rows.push_back(results.vectors.row(next).data())
                              : rows.classes.push_back(results.classes[next]);
    }
    files.add(rows);
  }
  files.finish();
  result_folder.publish();
  group.barrier("results");
}

}  // namespace squall::api

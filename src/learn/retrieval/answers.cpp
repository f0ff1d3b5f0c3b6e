#include "learn/retrieval/answers.h"

#include "base/hash.h"
#include "base/log.h"
#include "base/signals.h"
#include "base/stopwatch.h"
#include "base/text.h"
#include "engine/fetch/directory.h"
#include "engine/fetch/id_index.h"
#include "engine/output/result_files.h"
#include "learn/infer/result_plan.h"
#include "learn/infer/results.h"
#include "learn/retrieval/faiss_index.h"
#include "learn/retrieval/id_file.h"
#include "learn/retrieval/retriever.h"

namespace squall {
namespace {

/// Collective. The nodes may repeat.
RawIds raw_ids_of(const LoadedModel& model, int type, std::span<const GlobalId> nodes) {
  NodeIndex index;
  const Buffer<LocalId> places = index.add(nodes);
  NodeSet distinct = model.graph.no_nodes();
  distinct[type] = std::move(index).release();
  return find_raw_ids(model.graph, model.group, distinct)[type].select(places);
}

/// Rank 0 writes them all, so that they keep the order of the file.
void write_pairs(const ScoredLink& link, ResultFolder& folder) {
  LoadedModel& model = link.model;
  const std::vector types = {link.info().source_type, link.info().dest_type};
  const IdFile pairs(model, model.config.answer.pairs, "pairs", types);
  Embedders embedders(model);
  const Embedder& embedder = embedders.get(link.task.view, link.ends());
  const bool scores = link.task.config.on_links();
  ResultFiles files(scores ? ResultKind::kScores : ResultKind::kEdgePredictions, folder, "",
                    model.config, model.group);
  const auto write = [&](std::span<const GlobalId> sources, std::span<const GlobalId> dests) {
    ResultRows rows{{raw_ids_of(model, types[0], sources), raw_ids_of(model, types[1], dests)}};
    const RowView from = embed_each(model.graph, embedder, types[0], sources),
                  to = embed_each(model.graph, embedder, types[1], dests);
    if (sources.empty()) return;
    if (scores) {
      rows.scores = link.score(from, to);
    } else {
      set_predictions(model, link.task, link.predict(from, to), rows);
    }
    files.add(rows);
  };
  const int64_t size = std::min(link.task.eval_items(), model.memory.most_items);
  pairs.read([&](const std::vector<NamedNodes>& batch) {
    const int64_t own = std::ssize(batch[0].nodes),
                  count = model.group.gather("pairs", std::vector{own}).front();
    for (int64_t first = 0; first < count; first += size) {
      const int64_t begin = std::min(first, own), length = std::min(size, own - begin);
      write(std::span(batch[0].nodes).subspan(begin, length),
            std::span(batch[1].nodes).subspan(begin, length));
    }
  });
  files.finish();
}

/// The sources that get lists, in the order of the graph's input.
class ListedSources {
 public:
  /// Collective.
  ListedSources(const LoadedModel& model, int type)
      : model_(model),
        type_(type),
        end_(model.graph.schema().node_types[type].count()),
        count_(end_) {
    const std::filesystem::path& path = model.config.answer.sources;
    if (path.empty()) return;
    chosen_.resize(model.leads() ? end_ : 0);
    IdFile(model, path, "sources", {type}).read([&](const std::vector<NamedNodes>& batch) {
      for (const OriginalId id : batch[0].originals) chosen_[value(id)] = true;
    });
    count_ = model.group.gather("sources", std::vector<int64_t>{std::ranges::count(chosen_, true)})
                 .front();
  }

  int64_t count() const { return count_; }

  /// Collective. Visits one source in `step`, in batches that are the same on every rank.
  void for_batches(int64_t size, int64_t step,
                   const std::function<void(std::span<const GlobalId>)>& visit) const {
    for (int64_t next = 0, seen = 0;;) {
      std::vector<OriginalId> batch;
      for (; model_.leads() && next < end_ && std::ssize(batch) < size; ++next) {
        if ((chosen_.empty() || chosen_[next]) && seen++ % step == 0)
          batch.push_back(OriginalId{next});
      }
      batch = model_.group.gather("sources", batch);
      if (batch.empty()) return;
      visit(nodes_of(model_, type_, {batch.begin(), batch.end()}));
    }
  }

 private:
  const LoadedModel& model_;
  int type_;
  int64_t end_, count_;
  /// Only on rank 0, and only if a file lists them.
  std::vector<bool> chosen_;
};

/// Collective.
ResultRows rows_of(const ScoredLink& link, std::span<const GlobalId> sources, const OwnLists& own) {
  ResultRows rows;
  Buffer<GlobalId> from, to;
  for (int64_t place = own.first; const std::vector<Scored>& list : own.lists) {
    from.resize(from.size() + list.size(), sources[place++]);
    for (int64_t rank = 1; const Scored& entry : list) {
      to.push_back(GlobalId{entry.index});
      rows.scores.push_back(entry.score);
      rows.ranks.push_back(rank++);
    }
  }
  rows.ids = {raw_ids_of(link.model, link.info().source_type, from),
              raw_ids_of(link.model, link.info().dest_type, to)};
  return rows;
}

/// Collective. The share of the exact lists that the index finds, on sources that are evenly
/// spread.
Json measure_recall(const LoadedModel& model, const Retriever& retriever,
                    const ListedSources& sources, const ListRequest& request,
                    const FaissIndex& index) {
  constexpr int64_t kSampled = 1000;
  double found = 0, wanted = 0;
  int64_t count = 0;
  sources.for_batches(Retriever::batch_size(request.length),
                      std::max<int64_t>(1, sources.count() / kSampled),
                      [&](std::span<const GlobalId> batch) {
                        const OwnLists exact = retriever.lists(batch, request),
                                       near = retriever.lists(batch, request, &index);
                        for (size_t i = 0; i < exact.lists.size(); ++i) {
                          const std::vector<Scored>& best = exact.lists[i];
                          wanted += static_cast<double>(best.size());
                          // A node that ties with the last of the exact list is as good as that.
                          for (const Scored& entry : near.lists[i])
                            found += int{entry.score >= best.back().score};
                        }
                        count += std::ssize(batch);
                      });
  const std::vector<double> sums = model.group.sum("recall", {found, wanted});
  const double recall = sums[1] > 0 ? sums[0] / sums[1] : 1;
  if (model.leads())
    fmt::println("The index finds {:.4f} of the exact top {}, measured on {} sources.", recall,
                 request.length, count);
  return {{"index", {{"name", model.config.answer.index}, {"recall", recall}, {"sources", count}}}};
}

void write_lists(const ScoredLink& link, ResultFolder& folder) {
  LoadedModel& model = link.model;
  const AnswerConfig& config = model.config.answer;
  if (!config.index.empty()) FaissIndex::check(config, model.plan.model.out_size);
  const ListedSources sources(model, link.info().source_type);
  const Embedder embedder(model, link.task.view, link.ends());
  const Stopwatch watch;
  const Retriever retriever(link, embedder,
                            config.include_seen ? [](Graph::Place /*edge*/) { return false; }
                                                : shown_edges(model, link.relation));
  const auto index = config.index.empty()
                         ? nullptr
                         : std::make_unique<FaissIndex>(config, link.pairing(), embedder.owned(),
                                                        link.info().dest_type);
  const ListRequest request{config.top_k, !config.include_seen, config.exclude_self};
  ResultFiles files(ResultKind::kLists, folder, "", model.config, model.group);
  sources.for_batches(Retriever::batch_size(config.top_k), 1, [&](std::span<const GlobalId> batch) {
    files.add(rows_of(link, batch, retriever.lists(batch, request, index.get())));
  });
  files.finish();
  log_info("Listed the top {} for {} sources in {:.3f} s", config.top_k, sources.count(),
           watch.seconds());
  if (index)
    folder.note("", ResultSort::kLists, measure_recall(model, retriever, sources, request, *index));
}

std::string question_of(const ScoredLink& link) {
  const AnswerConfig& config = link.model.config.answer;
  const std::filesystem::path& ids = config.pairs.empty() ? config.sources : config.pairs;
  const std::string text =
      fmt::format("{} {} {} {} {} {} {} {}", link.info().name, ids.lexically_normal().string(),
                  join(config.id_columns, ","), join(config.hide_splits, ","), config.top_k,
                  config.include_seen, config.exclude_self, config.index);
  return fmt::format("{:016x}", hash_bytes(std::as_bytes(std::span(text))));
}

}  // namespace

void write_answers(LoadedModel& model) {
  const ScoredLink link = ScoredLink::checked(model, model.plan.asked_relation());
  const bool lists = model.config.command == Command::kRecommend;
  ResultOrigin origin = origin_of(model, "");
  origin.question = question_of(link);
  ResultFolder folder(model.config.save_prediction_path, origin,
                      usual_places(model.graph.schema()));
  lists ? write_lists(link, folder) : write_pairs(link, folder);
  model.graph.require_unchanged();
  model.group.barrier("results");
  const DeferredSignals until_published;
  folder.publish();
  log_info("{} are in {}", lists ? "Lists" : "Scores", model.config.save_prediction_path.string());
}

}  // namespace squall

// Queries about stored nodes that ask the same of the model are joined, and answered as one: in one
// call of the decoder, or in one scan of the candidates. Each field of such a reply has an entry
// for each item, so it can be cut up again. A query that brings nodes or edges has a graph of its
// own, and is answered alone.
#include "serve/answers/served_model.h"

#include "serve/answers/description.h"
#include "serve/answers/labeller.h"
#include "serve/answers/overlay_maker.h"
#include "serve/answers/recommender.h"

namespace squall {
namespace {

/// Once a joined inquiry has this many items, nothing is gained by more.
constexpr size_t kMostJoined = 512;

LoadedModel& with_weights(LoadedModel& model) {
  model.take_weights();
  model.use_cached_texts(/*with_tuned=*/true);
  return model;
}

void settle(Errand& errand, const auto& work) {
  try {
    work();
  } catch (const std::exception&) {
    errand.error = std::current_exception();
  }
}

class ServedModel final : public Answerer {
 public:
  ServedModel(Plan plan, std::shared_ptr<const void> files)
      : files_(std::move(files)), plan_(std::move(plan)) {
    model_.graph.require_unchanged();
  }

  void answer(std::span<Errand* const> errands) override {
    std::vector<Joined> all;
    for (Errand* errand : errands) {
      const Query& query = errand->query;
      settle(*errand, [&] {
        if (query.adds() || query.ask == Ask::kInvoke)
          return void(errand->reply = answer_alone(query));
        join(*errand, look_up(query, model_, names_, nothing_), all);
      });
    }
    for (const Joined& joined : all) answer_joined(joined);
  }

  const Reply& description() const override { return description_; }

 private:
  struct Joined {
    Inquiry inquiry;
    std::vector<Errand*> errands;
  };

  static void join(Errand& errand, Inquiry inquiry, std::vector<Joined>& all) {
    const auto has_room = [&](const Joined& joined) {
      return joined.inquiry.can_join(inquiry) &&
             joined.inquiry.nodes.size() + inquiry.nodes.size() <= kMostJoined;
    };
    const auto found = std::ranges::find_if(all, has_room);
    if (found == all.end()) return all.push_back({std::move(inquiry), {&errand}});
    std::ranges::copy(inquiry.nodes, std::back_inserter(found->inquiry.nodes));
    std::ranges::copy(inquiry.dests, std::back_inserter(found->inquiry.dests));
    found->errands.push_back(&errand);
  }

  void answer_joined(const Joined& joined) {
    Reply all;
    try {
      all = compute(joined.inquiry, nothing_);
    } catch (const std::exception&) {
      // This shows whose error it is.
      for (Errand* errand : joined.errands)
        settle(*errand, [&] { errand->reply = answer_alone(errand->query); });
      return;
    }
    for (auto& [key, entries] : all.get_ref<Reply::object_t&>()) {
      auto next = std::move_iterator(entries.get_ref<Reply::array_t&>().begin());
      for (Errand* errand : joined.errands) {
        const auto first = std::exchange(next, next + std::ssize(errand->query.ids));
        errand->reply[key] = Reply::array_t(first, next);
      }
    }
  }

  Reply answer_alone(const Query& query) {
    const Overlay overlay = maker_.make(query);
    if (query.ask == Ask::kInvoke) return invoke(query, overlay);
    return compute(look_up(query, model_, names_, overlay), overlay);
  }

  Reply compute(const Inquiry& inquiry, const Overlay& overlay) {
    Reply reply;
    reply[inquiry.relation && inquiry.ask != Ask::kRecommend ? "pairs" : "ids"] =
        spell_items(inquiry, overlay);
    if (inquiry.ask == Ask::kPredict) {
      Reply labels = labeller_.predict(inquiry, overlay);
      for (auto& [key, entries] : labels.get_ref<Reply::object_t&>())
        reply[key] = std::move(entries);
    } else if (inquiry.node_type) {
      const View view = embedding_view(model_, *inquiry.node_type).value_or(View());
      reply["embeddings"] = as_reply(OverlayEmbedder(model_, stored_, overlay, view)
                                         .embed_each(*inquiry.node_type, inquiry.nodes));
    } else {
      add_links({model_, *inquiry.task, inquiry.relation.value_or(0)}, inquiry, overlay, reply);
    }
    return reply;
  }

  Reply spell_items(const Inquiry& inquiry, const Overlay& overlay) const {
    const Relation* relation =
        inquiry.relation ? &model_.graph.schema().relations[*inquiry.relation] : nullptr;
    Reply items = Reply::array();
    for (size_t i = 0; i < inquiry.nodes.size(); ++i) {
      Reply id = names_.spell(
          overlay, relation != nullptr ? relation->source_type : inquiry.node_type.value_or(0),
          inquiry.nodes[i]);
      if (relation != nullptr && !inquiry.dests.empty())
        id = Reply::array({id, names_.spell(overlay, relation->dest_type, inquiry.dests[i])});
      items.push_back(std::move(id));
    }
    return items;
  }

  void add_links(const ScoredLink& link, const Inquiry& inquiry, const Overlay& overlay,
                 Reply& reply) {
    if (inquiry.ask == Ask::kScore) {
      const auto [sources, dests] = OverlayEmbedder(model_, stored_, overlay, link.task.view)
                                        .embed_ends(link.info(), inquiry.nodes, inquiry.dests);
      const std::vector<float> scores = link.score(sources, dests);
      reply["scores"] = as_reply({{scores.data()}, std::ssize(scores)}).front();
      return;
    }
    Reply ids = Reply::array(), scores = Reply::array();
    for (const std::vector<Scored>& list : recommender_.lists(link, inquiry, overlay)) {
      Reply& own_ids = ids.emplace_back(Reply::array());
      Reply& own_scores = scores.emplace_back(Reply::array());
      for (const Scored& entry : list) {
        own_ids.push_back(names_.spell(overlay, link.info().dest_type, GlobalId{entry.index}));
        own_scores.push_back(entry.score);
      }
    }
    reply["recommendations"] = std::move(ids);
    reply["scores"] = std::move(scores);
  }

  /// Gives the `data` of GraphStorm's response.
  Reply invoke(const Query& query, const Overlay& overlay) {
    std::map<int, std::vector<size_t>> by_type;
    for (size_t i = 0; i < query.ids.size(); ++i)
      by_type[named_node_type(model_.graph.schema(), query.target_types[i])].push_back(i);
    Reply::array_t results(query.ids.size());
    for (const auto& [type, places] : by_type) {
      Inquiry inquiry{Ask::kPredict, &task_of_kind(plan_, type, query.task), type};
      limit_numbers(inquiry.task->decoder.outputs * std::ssize(places), "the answer");
      for (const size_t i : places)
        inquiry.nodes.push_back(names_.find(overlay, type, query.ids[i]));
      Reply labels = labeller_.predict(inquiry, overlay);
      for (size_t at = 0; const size_t i : places) {
        Reply& prediction = labels["predictions"][at++];
        results[i] = {{"node_type", query.target_types[i]},
                      {"node_id", Reply(query.target_ids[i])},
                      {"prediction",
                       prediction.is_array() ? std::move(prediction) : Reply::array({prediction})}};
      }
    }
    Reply data;
    data["results"] = std::move(results);
    return data;
  }

  const std::shared_ptr<const void> files_;
  const Plan plan_;
  Group alone_;
  LoadedModel model_{plan_, alone_, Layout(), {DeviceChoice::kCpu}};
  const RawInputs raw_{with_weights(model_)};
  const NodeNames names_{model_.graph};
  const OverlayMaker maker_{model_, names_, raw_};
  const Overlay nothing_{model_.graph};
  const StoredStates stored_{model_};
  const Labeller labeller_{model_, stored_, names_, raw_};
  Recommender recommender_{model_, stored_};
  const Reply description_ = describe_served(model_, raw_);
};

}  // namespace

std::shared_ptr<Answerer> load_served_model(Plan plan, std::shared_ptr<const void> files) {
  return std::make_shared<ServedModel>(std::move(plan), std::move(files));
}

}  // namespace squall

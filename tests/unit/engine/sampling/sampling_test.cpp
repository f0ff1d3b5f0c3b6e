#include <gmock/gmock.h>

#include <mutex>

#include "base/text.h"
#include "learn/model/held_out.h"
#include "learn/train/step.h"
#include "support/ranks.h"
#include "support/test_graph.h"

namespace squall {
namespace {

using testing::IsEmpty;
using testing::Not;

/// Names edges by original id. It opens every partition, as no rank may.
class Namer {
 public:
  explicit Namer(const Manifest& manifest) : whole_(manifest, {}) {}

  NamedEdge name(int relation, GlobalId source, GlobalId dest) const {
    const Relation& info = whole_.schema().relations[relation];
    return {info.name, value(whole_.original_id(info.source_type, source)),
            value(whole_.original_id(info.dest_type, dest))};
  }

  std::vector<NamedEdge> edges_in(const Sample& sample, const Block& block) const {
    std::vector<NamedEdge> edges;
    for (int r = 0; r < whole_.schema().num_relations(); ++r) {
      const Relation& relation = whole_.schema().relations[r];
      const Segments& segments = block.relations[r];
      for (int64_t i = 0; i < segments.size(); ++i) {
        for (int64_t at = segments.offsets[i]; at < segments.offsets[i + 1]; ++at) {
          edges.push_back(name(r, sample.inputs[relation.source_type][segments.sources[at]],
                               sample.inputs[relation.dest_type][segments.rows[i]]));
        }
      }
    }
    return edges;
  }

  std::vector<NamedEdge> targets_in(const Targets& targets) const {
    std::vector<NamedEdge> edges;
    for (const Links& links : targets.links) {
      for (size_t i = 0; i < links.anchors.size(); ++i) {
        edges.push_back(
            name(links.relations[i], targets.nodes[links.anchor_type][links.anchors[i]],
                 targets.nodes[links.candidate_type][links.candidates[i * links.width]]));
      }
    }
    return edges;
  }

 private:
  Graph whole_;
};

/// What all the ranks together saw in one step.
struct Seen {
  std::set<NamedEdge> targets;
  std::array<std::set<NamedEdge>, 2> layers;
  bool operator==(const Seen&) const = default;
};

std::vector<Seen> sample_epoch(const JobConfig& config, Layout shape) {
  const Plan plan = make_plan(config);
  const Namer namer(plan.manifest);
  std::vector<Seen> steps;
  std::mutex mutex;
  on_ranks(shape, [&](const Layout& layout, const World& world) {
    LoadedModel model(plan, world.group(), layout, {DeviceChoice::kCpu});
    const Tasks tasks = make_tasks(model);
    const Schedule schedule(model, tasks, config.global_batch(layout.world_size()));
    for (int64_t step = 0; step < schedule.steps_in_epoch(); ++step) {
      const Batch batch = sample_task(world.group(), *tasks[0], schedule, 0, step);
      const std::scoped_lock lock(mutex);
      steps.resize(schedule.steps_in_epoch());
      for (const NamedEdge& edge : namer.targets_in(batch.targets))
        steps[step].targets.insert(edge);
      for (size_t layer = 0; layer < 2; ++layer) {
        for (const NamedEdge& edge : namer.edges_in(batch.sample, batch.sample.blocks[layer])) {
          steps[step].layers.at(layer).insert(edge);
        }
      }
    }
  });
  return steps;
}

/// Those of `edges`, and of their reverses, that are in `among`.
std::set<NamedEdge> leaked(const TestGraph& graph, const std::set<NamedEdge>& edges,
                           const std::set<NamedEdge>& among) {
  std::set<NamedEdge> found;
  for (const NamedEdge& edge : edges) {
    if (among.contains(edge)) found.insert(edge);
    for (const NamedEdge& reverse : graph.reverses_of(edge)) {
      if (among.contains(reverse)) found.insert(reverse);
    }
  }
  return found;
}

class LinkSampling : public testing::TestWithParam<std::tuple<bool, std::pair<int, int>>> {
 protected:
  bool homogeneous = std::get<0>(GetParam());
  Layout shape{std::get<1>(GetParam()).first, std::get<1>(GetParam()).second};
  TestGraph graph{homogeneous, 5};
  JobConfig config = graph.link_config();
};

TEST_P(LinkSampling, NoBlockOrBatchHoldsAHeldOutEdgeOrItsReverse) {
  config.exclude_training_targets = false;
  config.train_etype = names_of(make_plan(config).manifest.schema.relations);
  for (const char* fanout : {"-1,-1", "3,2"}) {
    config.fanout = {fanout};
    const std::vector<Seen> steps = sample_epoch(config, shape);
    ASSERT_THAT(steps, Not(IsEmpty()));
    for (const Seen& seen : steps) {
      EXPECT_THAT(leaked(graph, graph.held_out, seen.targets), IsEmpty());
      for (const auto& layer : seen.layers)
        EXPECT_THAT(leaked(graph, graph.held_out, layer), IsEmpty());
    }
  }
}

TEST_P(LinkSampling, ExclusionRemovesTheWholeBatchsTargetsAndTheirReverses) {
  for (const Seen& seen : sample_epoch(config, shape)) {
    for (const auto& layer : seen.layers) {
      EXPECT_THAT(layer, Not(IsEmpty()));
      EXPECT_THAT(leaked(graph, seen.targets, layer), IsEmpty());
    }
  }
}

TEST_P(LinkSampling, WithoutExclusionEveryTargetAndItsReverseIsSampled) {
  config.exclude_training_targets = false;
  std::set<NamedEdge> trained;
  for (const Seen& seen : sample_epoch(config, shape)) {
    trained.insert(seen.targets.begin(), seen.targets.end());
    for (const NamedEdge& target : seen.targets) {
      EXPECT_TRUE(seen.layers[1].contains(target));
      for (const NamedEdge& reverse : graph.reverses_of(target))
        EXPECT_TRUE(seen.layers[1].contains(reverse));
    }
  }
  std::set<NamedEdge> expected = graph.training;
  for (const NamedEdge& edge : leaked(graph, graph.held_out, graph.training)) expected.erase(edge);
  EXPECT_EQ(trained, expected);
}

TEST_P(LinkSampling, SamplesAreThoseOfOnePartitionOnOneRank) {
  const TestGraph undivided(homogeneous, 1);
  JobConfig alone = undivided.link_config();
  config.fanout = alone.fanout = {"3,2"};
  EXPECT_EQ(sample_epoch(config, shape), sample_epoch(alone, {}));
}

INSTANTIATE_TEST_SUITE_P(Layouts, LinkSampling,
                         testing::Combine(testing::Bool(),
                                          testing::Values(std::pair(1, 1), std::pair(1, 2),
                                                          std::pair(3, 1), std::pair(2, 2))));

TEST(Neighbours, AreAUniformSampleWithoutReplacementOfTheVisibleEdges) {
  constexpr int64_t kFanout = 4, kTrials = 20000;
  const TestGraph tables(false, 1);
  const Plan plan = make_plan(tables.link_config());
  const Graph graph(plan.manifest, {});
  Group group;
  const HiddenEdges hidden = hold_out(plan, graph, group);
  const int relation = graph.schema().relation("user,buys,item", "");
  const std::array hub = {GlobalId{0}};
  const Destinations dests(graph, graph.schema().node_type("item", ""), hub);
  const auto count_sources = [&](int64_t fanout, uint64_t seed) {
    std::map<GlobalId, double> counts;
    for (const GlobalId source :
         sample_neighbours(graph, dests, std::array{0},
                           {relation, fanout, Key(seed), hidden, ExcludedEdges()})
             .sources) {
      ++counts[source];
    }
    return counts;
  };

  const std::map<GlobalId, double> visible = count_sources(kAllNeighbours, 0);
  double degree = 0;
  for (const auto& [source, edges] : visible) degree += edges;
  std::map<GlobalId, double> totals;
  for (int64_t trial = 0; trial < kTrials; ++trial) {
    double taken = 0;
    for (const auto& [source, count] : count_sources(kFanout, trial)) {
      ASSERT_LE(count, visible.at(source));
      totals[source] += count;
      taken += count;
    }
    ASSERT_EQ(taken, kFanout);
  }
  for (const auto& [source, edges] : visible) {
    const double expected = kTrials * kFanout * edges / degree;
    EXPECT_NEAR(totals[source], expected, 4 * std::sqrt(expected));
  }
}

}  // namespace
}  // namespace squall

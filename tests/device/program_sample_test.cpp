// The samples that a device draws, against the host's, id for id.
#include <gtest/gtest.h>

#include "construct/generate/generate.h"
#include "construct/read/construct.h"
#include "engine/batches/pipeline.h"
#include "engine/program/routine.h"
#include "engine/supply/device_graph.h"
#include "engine/supply/wired_sample.h"

namespace squall {
namespace {

/// The parameter has a fanout for each layer.
class DrawnSample : public testing::TestWithParam<std::vector<int64_t>> {
 protected:
  static void SetUpTestSuite() {
    std::string pattern = std::filesystem::temp_directory_path() / "squall-test-XXXXXX";
    folder = mkdtemp(pattern.data());
    generate_graph({ShapeName::kMag, folder / "tables", 0.002});
    construct_graph(
        {folder / "tables" / "graph.json", {folder, "g", 3, PartMethod::kRandom, {}, true}});
  }
  static void TearDownTestSuite() { std::filesystem::remove_all(folder); }

  void SetUp() override {
    device = choose_device(alone, {});
    if (!device) GTEST_SKIP() << backend::open(0).why_not;
  }

  /// Seeds of two types, with some edges into each seed left out.
  Targets targets(Key key, int64_t count, const Twins& twins) const {
    Targets made{.nodes = graph.no_nodes(), .global_size = count};
    std::vector<std::vector<EdgeEnds>> excluded(schema.num_relations());
    for (int type = 0; type < schema.num_node_types(); ++type) {
      const Permutation order(key.with(type), schema.node_types[type].count());
      for (int64_t i = 0; seed_types[type] && i < count; ++i)
        made.nodes[type].push_back(GlobalId{order(i)});
    }
    for (int r = 0; r < schema.num_relations(); ++r) {
      for (const GlobalId dest : made.nodes[schema.relations[r].dest_type]) {
        const auto [partition, row] = graph.locate(schema.relations[r].dest_type, dest);
        const EdgePart& edges = graph.partitions()[partition].edges[r];
        for (int64_t at = edges.offsets[row]; at < edges.offsets[row + 1]; at += 3)
          excluded[r].push_back({dest, GlobalId{edges.sources[at]}});
      }
    }
    made.excluded = {excluded, twins};
    return made;
  }

  static inline std::filesystem::path folder;
  Group alone;
  std::unique_ptr<Device> device;
  const Graph graph{read_manifest(folder / "g.json"), {}};
  const Schema& schema = graph.schema();
  const std::vector<bool> seed_types = {true, false, false, true};
};

using Lists = std::vector<std::vector<int32_t>>;

template <typename Numbers>
std::vector<int32_t> narrowed(const Numbers& numbers) {
  std::vector<int32_t> list;
  for (const auto number : numbers) list.push_back(static_cast<int32_t>(number));
  return list;
}

/// All that makes a sample, in the order in which `keep` has it.
Lists lists_of(const Sample& sample) {
  Lists lists;
  for (const Buffer<GlobalId>& nodes : sample.inputs) lists.push_back(narrowed(nodes));
  for (const Block& block : sample.blocks) {
    for (const Segments& edges : block.relations) {
      lists.insert(lists.end(),
                   {narrowed(edges.rows), narrowed(std::span(edges.offsets).first(edges.size())),
                    narrowed(edges.sources)});
    }
  }
  return lists;
}

std::vector<List> keep(Program& program, const WiredSample& sample) {
  std::vector<List> lists;
  for (size_t type = 0; type < sample.inputs.size(); ++type)
    lists.push_back({sample.nodes[type], sample.inputs[type].count});
  for (const WiredBlock& block : sample.blocks) {
    for (const std::optional<WiredEdges>& edges : block.relations) {
      const Path path = edges ? edges->runs.from_sources.to : Path();
      lists.insert(lists.end(), {{edges ? edges->into_dests.back.members : Region(), path.rows},
                                 {path.offsets, path.rows},
                                 {path.members, path.positions}});
    }
  }
  for (List& list : lists) {
    if (!list.count.stored) continue;
    const List kept{program.keep(list.count.bound), {list.count.bound, program.keep(1)}};
    copy_region(program, list.items.part(0, list.count.bound), kept.items);
    copy_region(program, list.count.stored, kept.count.stored);
    list = kept;
  }
  return lists;
}

TEST_P(DrawnSample, IsTheHostsAsBatchesGrowAndShrink) {
  const FeatureColumns no_edge_columns(schema.num_relations());
  const std::vector<std::string> splits = {"train_mask", "val_mask", "test_mask"};
  const HiddenEdges hidden(graph, alone,
                           {find_twins(schema, {}), held_out_links(schema, splits),
                            std::vector<bool>(schema.num_relations())});
  const DeviceGraph edges(*device, graph, hidden, no_edge_columns);
  ASSERT_TRUE(
      std::ranges::any_of(edges.relations, [](const auto& some) { return some.hidden.defined(); }));
  Fanouts fanouts;
  for (const int64_t fanout : GetParam()) fanouts.emplace_back(schema.num_relations(), fanout);
  fanouts.front().back() = 0;
  const int stages = static_cast<int>(fanouts.size());
  const OwnedRows rows(graph, std::vector<int64_t>(schema.num_node_types()));
  const Pipeline pipeline(graph, hidden, {FeatureColumns(schema.num_node_types()), no_edge_columns},
                          rows);

  Batch batch;
  const SampleForm form{.fanouts = fanouts,
                        .end_stage = stages,
                        .seed_types = seed_types,
                        .edge_columns = no_edge_columns,
                        .excludes = true,
                        .batch = [&]() -> const Batch& { return batch; }};
  std::vector<List> kept;
  Routine routine(*device, /*learns=*/false, [&](Tape& tape, Feeds& feeds) {
    kept = keep(tape.program, draw_sample(tape.program, feeds, schema, edges, form));
  });
  for (const int64_t count : {2, 3, 150, 0, 40}) {
    const BatchRecipe recipe{fanouts, 0, stages, Key(count)};
    batch = pipeline.aim(alone, recipe, targets(recipe.key, count, hidden.twins()));
    Pipeline::bound_all_ranks(alone, batch);
    routine.run();
    Lists drawn;
    for (const auto& [items, size] : kept)
      drawn.push_back(
          routine.read<int32_t>(items, size.stored ? routine.read<int32_t>(size.stored, 1)[0] : 0));
    pipeline.draw(alone, recipe, batch);
    EXPECT_EQ(batch.sample.blocks[0].num_edges() > 0, count > 0);
    EXPECT_EQ(drawn, lists_of(batch.sample)) << "with " << count << " seeds";
  }
}

// Small fanouts number nodes through a hash table, and those over 32 take a warp several rounds.
INSTANTIATE_TEST_SUITE_P(Fanouts, DrawnSample,
                         testing::Values(std::vector<int64_t>{1}, std::vector<int64_t>{2, 1, 3},
                                         std::vector<int64_t>{70, 10},
                                         std::vector<int64_t>{kAllNeighbours, 5}));

}  // namespace
}  // namespace squall

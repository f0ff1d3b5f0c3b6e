#include "support/test_graph.h"

#include <cstdlib>
#include <fstream>

#include "base/text.h"
#include "construct/read/construct.h"

namespace squall {
namespace {

constexpr int64_t kUsers = 40, kItems = 25, kEdges = 300;

std::string table(const std::string& file) {
  return fmt::format(R"("format": {{"name": "csv"}}, "files": "{}.csv")", file);
}

std::string edge_table(const std::string& relation, const std::string& rest) {
  const Words parts = split(relation, ",");
  return fmt::format(R"({{"relation": ["{}"], "source_id_col": "a", "dest_id_col": "b", {}{}}})",
                     join(parts, R"(", ")"), table(parts[1]), rest);
}

}  // namespace

std::string TestGraph::write_relation(const std::string& relation, int64_t dests,
                                      bool with_reverse_table) {
  const std::string name = split(relation, ",")[1], stored = homogeneous_ ? "_N,_E,_N" : relation;
  std::map<std::string, std::string> rows;
  for (int64_t i = 0; i < kEdges; ++i) {
    const Key key = Key(1).with(name).with(i);
    const int64_t a = key.below(kUsers, 0), b = i % 5 == 0 ? 0 : key.below(dests, 1);
    const int64_t draw = Key(2).with(a).with(b).below(10, 0);
    const std::string row = fmt::format("{},{}\n", a, b);
    rows[name] += row;
    rows[name + (draw < 7 ? "_train" : draw < 9 ? "_valid" : "_test")] += row;
    (draw < 7 ? training : held_out).insert({stored, a, b});
    if (with_reverse_table) rows["sold_to"].insert(0, fmt::format("{},{}\n", b, a));
  }
  for (const auto& [file, text] : rows) std::ofstream(folder_ / (file + ".csv")) << "a,b\n" << text;
  return edge_table(relation, fmt::format(R"(, "labels": [{{"task_type": "link_prediction",
      "custom_split_filenames": {{"train": "{0}_train.csv", "valid": "{0}_valid.csv",
      "test": "{0}_test.csv", "column": ["a", "b"]}}}}])",
                                          name));
}

TestGraph::TestGraph(bool homogeneous, int parts) : homogeneous_(homogeneous) {
  std::string pattern = std::filesystem::temp_directory_path() / "squall-test-XXXXXX";
  folder_ = mkdtemp(pattern.data());
  std::string users = "id,x,y\n", items = "id\n";
  for (int64_t i = 0; i < kUsers; ++i)
    users += fmt::format("{},{},{}\n", i, Key(3).uniform(i), Key(4).uniform(i));
  for (int64_t i = 0; i < kItems; ++i) items += fmt::format("{}\n", i);
  std::ofstream(folder_ / "user.csv") << users;
  std::ofstream(folder_ / "item.csv") << items;

  Words nodes = {fmt::format(R"({{"node_type": "user", "node_id_col": "id", {},
      "features": [{{"feature_col": ["x", "y"], "feature_name": "feat"}}]}})",
                             table("user"))};
  Words edges = {write_relation("user,follows,user", kUsers, false)};
  if (!homogeneous) {
    nodes.push_back(
        fmt::format(R"({{"node_type": "item", "node_id_col": "id", {}}})", table("item")));
    edges.push_back(write_relation("user,buys,item", kItems, true));
    edges.push_back(edge_table("item,sold_to,user", ""));
  }
  std::ofstream(folder_ / "tables.json")
      << fmt::format(R"({{"nodes": [{}], "edges": [{}]}})", join(nodes, ","), join(edges, ","));
  construct_graph(
      {folder_ / "tables.json", {folder_, "graph", parts, PartMethod::kRandom, {}, true}});
}

TestGraph::~TestGraph() { std::filesystem::remove_all(folder_); }

JobConfig TestGraph::link_config() const {
  JobConfig config;
  config.part_config = folder_ / "graph.json";
  config.task = TaskKind::kLinkPrediction;
  config.hidden_size = 12;
  config.num_layers = 2;
  config.node_feat_name = {"user:feat"};
  config.fanout = {"-1,-1"};
  config.global_batch_size = 16;
  config.num_negative_edges = 3;
  config.lr = 0.01;
  if (!homogeneous_) config.reverse_edge_types_map = {"user,buys,sold_to,item"};
  return config;
}

std::set<NamedEdge> TestGraph::reverses_of(const NamedEdge& edge) const {
  const auto& [relation, source, dest] = edge;
  if (homogeneous_) return {{relation, dest, source}};
  const Words parts = split(relation, ",");
  std::set<NamedEdge> reverses = {
      {fmt::format("{},{}-rev,{}", parts[2], parts[1], parts[0]), dest, source}};
  if (parts[1] == "buys") {
    reverses.insert({"item,sold_to,user", dest, source});
    reverses.insert({"user,sold_to-rev,item", source, dest});
  }
  return reverses;
}

}  // namespace squall

// Loads one epoch of a node type's training batches, alone or under `squall launch`.
#include <squall/squall.h>

#include <iostream>

int main(int argc, char** argv) try {
  if (argc != 4) throw squall::InputError("usage: count_batches GRAPH.json NODE_TYPE FEATURE");
  const squall::api::Ranks ranks;
  const squall::api::Graph graph(ranks, argv[1]);
  const std::string type = graph.node_type(argv[2]).name;
  squall::api::Loader loader(graph, squall::api::NodeSeeds{.type = type, .split = "train_mask"},
                             {.global_batch_size = 64},
                             {.fanouts = {{{"", 10}}, {{"", 5}}}, .features = {{type, {argv[3]}}}});

  int64_t seeds = 0, rows = 0;
  for (auto epoch = loader.epoch(0); const auto batch = epoch.next();) {
    seeds += batch->num_seeds.at(type);
    rows += batch->features.at(type).rows;
  }
  std::cout << loader.steps() << " steps, " << seeds << " seeds, " << rows << " rows of features\n";
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << "\n";
  return 1;
}

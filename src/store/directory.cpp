// The directory entry for original id i is stored with the node whose global id is i.
#include "store/directory.h"

#include "store/id_index.h"
#include "store/route.h"

namespace squall {

NodeSet find_global_ids(const Graph& graph, Group& group,
                        const std::vector<Buffer<OriginalId>>& originals) {
  const int types = graph.schema().num_node_types();
  NodeSet keepers(types);
  std::vector<Buffer<LocalId>> numbers;
  for (int type = 0; type < types; ++type) {
    IdIndex<OriginalId> distinct;
    numbers.push_back(distinct.add(originals[type]));
    for (const OriginalId id : distinct.ids()) keepers[type].push_back(GlobalId{value(id)});
  }
  const Route route = make_route(graph, group, keepers, mapped_holder(graph));

  std::vector<Message> answers(group.size());
  for (int rank = 0; rank < group.size(); ++rank) {
    for (int type = 0; type < types; ++type) {
      const Buffer<GlobalId>& asked = route.asked[rank][type];
      std::ranges::transform(
          asked, answers[rank].add<GlobalId>(asked.size()).begin(), [&](GlobalId keeper) {
            const auto [partition, row] = graph.locate(type, keeper);
            return GlobalId{graph.partitions()[partition].nodes[type].directory[row]};
          });
    }
  }
  answers = send_along(group, route, "directory", std::move(answers));

  NodeSet found(types);
  for (int type = 0; type < types; ++type) {
    const Buffer<GlobalId> distinct = take_in_place_order<GlobalId>(route, type, answers);
    for (const LocalId number : numbers[type]) found[type].push_back(distinct[number]);
  }
  return found;
}

}  // namespace squall

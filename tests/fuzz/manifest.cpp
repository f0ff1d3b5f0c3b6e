#include "graph/manifest.h"

#include "harness.h"

void squall::try_input(std::string_view bytes) {
  const Manifest manifest = parse_manifest(bytes, "g.json");
  for (const Relation& relation : manifest.schema.relations) {
    const NodeType& dests = manifest.schema.node_types.at(relation.dest_type);
    for (int part = 0; part < manifest.num_parts; ++part) {
      ensure(relation.count_in(part) >= 0 && dests.count_in(part) >= 0, "counts are not negative");
    }
  }
}

#include "engine/supply/numbering.h"

#include <bit>

#include "engine/program/scanning.h"

namespace squall {
namespace {

simt::NodeTable table_of(Access& access, Region keys, Region cells) {
  return {access.share<uint32_t>(keys), access.share<uint32_t>(cells)};
}

}  // namespace

Numbering::Numbering(Program& program, int64_t ids, int64_t most)
    : program_(program),
      most_(program.limited(std::min(ids, most))),
      nodes_{program.allocate(most_)} {
  // A table that is at most half full keeps probes short. One cell for each id may be less.
  const auto size = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(2 * most_)));
  const bool hashes = 2 * size < ids;
  if (hashes) keys_ = filled(program, {program.limited(size)}, -1);
  cells_ = filled(program, {program.limited(hashes ? size : ids)}, -1);
}

void Numbering::start(const List& distinct) {
  nodes_.count = {std::min(most_, distinct.count.bound), distinct.count.stored};
  program_.add(blocks_for_threads(nodes_.count.bound), [=, keys = keys_, cells = cells_,
                                                        nodes = nodes_.items](Access& access) {
    return simt::NumberDistinct{{access.write<uint32_t>(keys), access.write<uint32_t>(cells)},
                                access.read(distinct.items),
                                access.count(distinct.count),
                                access.write(nodes)};
  });
}

std::vector<List> Numbering::add(const std::vector<List>& lists) {
  if (lists.empty()) return {};
  const Region keys = keys_, table = cells_;
  const List known = nodes_;
  std::vector<List> cells;
  std::vector<ScanPart<simt::FirstAppearances>> parts;
  int64_t earlier = 0;
  for (const List& list : lists) {
    const auto position = static_cast<uint32_t>(simt::kFirstPosition + earlier);
    earlier = program_.limited(earlier + list.count.bound);
    const Region own = cells.emplace_back(program_.allocate(list.count.bound), list.count).items;
    program_.add(blocks_for_threads(list.count.bound), [=](Access& access) {
      return simt::OfferPositions{table_of(access, keys, table), access.read(list.items),
                                  access.count(list.count), position, access.write(own)};
    });
    nodes_.count = program_.counted(std::min(most_, known.count.bound + earlier));
    parts.push_back({list.count.bound, [=, total = nodes_.count.stored](Access& access) {
                       return simt::FirstAppearances{table_of(access, {}, table),
                                                     access.read(list.items),
                                                     access.read(own),
                                                     access.count(list.count),
                                                     position,
                                                     access.count(known.count),
                                                     access.share(known.items),
                                                     access.write(total)};
                     }});
  }
  add_scan(program_, parts);
  for (List& list : cells) list = look_up(program_, table, list);
  return cells;
}

}  // namespace squall

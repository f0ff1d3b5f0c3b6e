// Samples on the device what engine/sampling/sampler.cpp samples on the host, with the same local
// ids. For each layer, a scan sizes the segments, a warp draws each one's edges, and the sources
// are numbered type by type, in the order of their relations.
//
// The bounds are the worst that the fanouts and the graph allow, so no batch can overflow them.
#include "engine/program/scanning.h"
#include "engine/supply/device_graph.h"
#include "engine/supply/numbering.h"
#include "engine/supply/wired_sample.h"

namespace squall {
namespace {

/// One relation's edges, before their sources are numbered.
struct Drawn {
  int relation;
  Region offsets;
  List segment_of_dest, dest_of_segment, sources, rows;
};

class Sampler {
 public:
  Sampler(Program& program, Feeds& feeds, const Schema& schema, const DeviceGraph& graph,
          const SampleForm& form)
      : program_(program), schema_(schema), graph_(graph), form_(form) {
    key_ = feeds.value([batch = form.batch] { return batch().key; });
    std::vector<List> seeds(schema.num_node_types());
    std::vector<int64_t> own(seeds.size());
    all_ranks_.resize(seeds.size());
    for (int type = 0; type < std::ssize(seeds); ++type) {
      if (!form.seed_types[type]) continue;
      seeds[type] =
          feeds.list([=, batch = form.batch] { return std::span(batch().seeds.nodes[type]); });
      own[type] = seeds[type].count.bound;
      all_ranks_[type] = feeds.bound([=, batch = form.batch] { return batch().all_ranks[type]; });
    }
    own = most_inputs(own);
    all_ranks_ = most_inputs(all_ranks_);
    for (int type = 0; type < std::ssize(seeds); ++type) {
      numberings_.emplace_back(program, schema.node_types[type].count(), own[type]);
      if (form.seed_types[type]) numberings_.back().start(seeds[type]);
    }
    for (int r = 0; r < schema.num_relations(); ++r) excluded_.push_back(feed_excluded(feeds, r));
  }

  WiredSample run() {
    WiredSample sample{std::vector<WiredBlock>(form_.end_stage - form_.first_stage)};
    for (int stage = form_.end_stage - 1; stage >= form_.first_stage; --stage)
      sample.blocks[stage - form_.first_stage] = draw_block(stage);
    sample.inputs = nodes_so_far();
    for (const Numbering& numbering : numberings_) sample.nodes.push_back(numbering.nodes().items);
    sample.all_ranks = all_ranks_;
    return sample;
  }

 private:
  int64_t fanout_of(int stage, int relation) const {
    const int64_t fanout = form_.fanouts[stage][relation],
                  most = graph_.relations[relation].greatest_degree;
    return fanout == kAllNeighbours ? most : std::min(fanout, most);
  }

  /// It is linear in the seeds, and so also bounds the sum over several ranks.
  std::vector<int64_t> most_inputs(std::vector<int64_t> nodes) const {
    constexpr double kBeyondAnyGraph = 0x1p50;
    for (int stage = form_.end_stage - 1; stage >= form_.first_stage; --stage) {
      const std::vector<int64_t> dests = nodes;
      for (int r = 0; r < schema_.num_relations(); ++r) {
        const Relation& relation = schema_.relations[r];
        const double more = double(dests[relation.dest_type]) * double(fanout_of(stage, r));
        int64_t& sources = nodes[relation.source_type];
        sources = static_cast<int64_t>(std::min(kBeyondAnyGraph, double(sources) + more));
      }
    }
    return nodes;
  }

  List feed_excluded(Feeds& feeds, int relation) const {
    if (!form_.excludes) return {};
    return feeds.list<uint64_t>([=, batch = form_.batch] {
      return batch().targets.excluded.of(relation) | std::views::transform([](EdgeEnds ends) {
               return value(ends.dest) << 32 | value(ends.source);
             });
    });
  }

  std::vector<WiredNodes> nodes_so_far() const {
    std::vector<WiredNodes> all(numberings_.size());
    for (size_t type = 0; type < all.size(); ++type) {
      const List nodes = numberings_[type].nodes();
      if (!nodes.count.stored) continue;
      all[type] = {
          nodes.count,
          look_up<int64_t>(program_, program_.outside(graph_.originals[type]), nodes).items};
    }
    return all;
  }

  std::function<simt::Adjacency(Access&)> adjacency_of(int relation) const {
    const DeviceGraph::Edges& edges = graph_.relations[relation];
    return [offsets = program_.outside(edges.offsets), sources = program_.outside(edges.sources),
            hidden = program_.outside(edges.hidden),
            excluded = excluded_[relation]](Access& access) {
      return simt::Adjacency{access.read<int64_t>(offsets), access.read(sources),
                             access.read<uint32_t>(hidden), access.read<uint64_t>(excluded.items),
                             access.count(excluded.count)};
    };
  }

  Drawn draw(int stage, int relation) const {
    const Relation& info = schema_.relations[relation];
    const List dests = numberings_[info.dest_type].nodes();
    const auto fanout = static_cast<int32_t>(program_.limited(fanout_of(stage, relation)));
    const Region totals = program_.allocate(2);
    const Extent segments{std::min(dests.count.bound, graph_.relations[relation].nodes_with_edges),
                          totals.part(0, 1)};
    const Extent edges{program_.limited(std::min(segments.bound * fanout, info.count())),
                       totals.part(1, 1)};
    const auto list_of = [&](const Extent& count) {
      return List{program_.allocate(count.bound), count};
    };
    const Drawn drawn{relation,
                      program_.allocate(segments.bound + 1),
                      list_of(dests.count),
                      list_of(segments),
                      list_of(edges),
                      form_.edge_columns[relation].empty() ? List() : list_of(edges)};
    const auto adjacency = adjacency_of(relation);
    const auto sizes = [=](Access& access) {
      return simt::SegmentSizes{adjacency(access),
                                fanout,
                                access.read(dests.items),
                                access.count(dests.count),
                                access.write(drawn.segment_of_dest.items),
                                access.write(drawn.dest_of_segment.items),
                                access.write(drawn.offsets),
                                access.write(totals)};
    };
    add_scan<simt::SegmentSizes>(program_, {{dests.count.bound, sizes}});
    const Region originals = program_.outside(graph_.originals[info.dest_type]);
    program_.add(blocks_for_warps(segments.bound), [=, key = key_](Access& access) {
      return simt::DrawEdges{adjacency(access),
                             fanout,
                             stage,
                             relation,
                             access.read<Key>(key),
                             access.read(originals),
                             access.read(dests.items),
                             access.read(drawn.dest_of_segment.items),
                             access.read(drawn.offsets),
                             access.count(segments),
                             access.write(drawn.sources.items),
                             access.write(drawn.rows.items)};
    });
    return drawn;
  }

  WiredEdges wire(int stage, const Drawn& drawn, const List& sources, const Extent& inputs) const {
    WiredEdges wired{
        wire_runs(program_, {.runs = drawn.dest_of_segment.count,
                             .offsets = drawn.offsets,
                             .sources = sources,
                             .source_rows = inputs,
                             .may_run_long = form_.may_run_long(stage, drawn.relation)}),
        wire_pairs(drawn.segment_of_dest, drawn.dest_of_segment)};
    if (!drawn.rows.items) return wired;
    const DeviceGraph::Edges& edges = graph_.relations[drawn.relation];
    wired.features = Value::of(
        program_.outside(edges.features), sources.count,
        feature_width(schema_.relations[drawn.relation], form_.edge_columns[drawn.relation]));
    wired.features.places = drawn.rows.items;
    wired.ids = look_up<int64_t>(program_, program_.outside(edges.originals), drawn.rows).items;
    return wired;
  }

  WiredBlock draw_block(int stage) {
    WiredBlock block{nodes_so_far(),
                     std::vector<std::optional<WiredEdges>>(schema_.num_relations())};
    std::vector<std::vector<Drawn>> by_source(numberings_.size());
    for (int r = 0; r < schema_.num_relations(); ++r) {
      const Relation& relation = schema_.relations[r];
      if (block.dests[relation.dest_type] && form_.samples(schema_, stage, r))
        by_source[relation.source_type].push_back(draw(stage, r));
    }
    for (size_t type = 0; type < by_source.size(); ++type) {
      std::vector<List> lists;
      for (const Drawn& drawn : by_source[type]) lists.push_back(drawn.sources);
      lists = numberings_[type].add(lists);
      for (size_t i = 0; const Drawn& drawn : by_source[type])
        block.relations[drawn.relation] =
            wire(stage, drawn, lists[i++], numberings_[type].nodes().count);
    }
    return block;
  }

  Program& program_;
  const Schema& schema_;
  const DeviceGraph& graph_;
  const SampleForm& form_;
  Region key_;
  std::vector<int64_t> all_ranks_;
  std::vector<Numbering> numberings_;
  std::vector<List> excluded_;
};

}  // namespace

WiredSample draw_sample(Program& program, Feeds& feeds, const Schema& schema,
                        const DeviceGraph& graph, const SampleForm& form) {
  return Sampler(program, feeds, schema, graph, form).run();
}

}  // namespace squall

// Follows learn/models/link_decoders.cpp. A link's candidates are a run of edges, so links of one
// side share their jobs even if they have different numbers of negatives.
#include <numbers>

#include "learn/fused/decoders.h"
#include "learn/models/decoders.h"

namespace squall::fused {
namespace {

using namespace taped;

/// One side's links on the device.
struct FedLinks {
  List anchors;
  Region relations, weights;
  RunWiring candidates;
};

FedLinks feed_links(const Pass& pass, const TargetForm& form, LinkSide side, const Extent& nodes) {
  const auto own = [=, get = form.targets] {
    return get().links | std::views::filter([=](const Links& links) {
             return LinkSide{links.anchor_type, links.candidate_type, links.replace_source} == side;
           });
  };
  const auto all = [=](auto field) { return [=] { return own() | std::views::transform(field); }; };
  const auto offsets = [=] {
    Buffer<int64_t> starts = {0};
    for (const Links& links : own()) {
      for (size_t i = 0; i < links.anchors.size(); ++i)
        starts.push_back(starts.back() + links.width);
    }
    return starts;
  };
  Feeds& feeds = pass.feeds;
  const List anchors = feeds.list(all(&Links::anchors));
  return {anchors, feeds.list(all(&Links::relations)).items,
          feeds.list<float>(all(&Links::weights)).items,
          wire_runs(pass.tape().program, {anchors.count, feeds.list(offsets).items,
                                          feeds.list(all(&Links::candidates)), nodes})};
}

Value queries_of(const Pass& pass, const DecoderSpec& decoder, const Value& anchors,
                 Region relations, bool replace_source) {
  if (!decoder.has_relation_rows()) return anchors;
  Tape& tape = pass.tape();
  const Value table = pass["relations"];
  const Value rows =
      gather(tape, table, wire_picks(tape.program, {relations, anchors.rows}, table.rows));
  const float sign = replace_source ? -1 : 1;
  if (decoder.kind == DecoderKind::kDistMult) return multiply(tape, anchors, rows);
  if (decoder.kind != DecoderKind::kRotatE) return add(tape, anchors, rows, sign);
  const int64_t half = rows.width;
  const auto turn =
      static_cast<float>(sign * std::numbers::pi * static_cast<double>(half) / decoder.margin);
  const Value real = anchors.columns(0, half), imaginary = anchors.columns(half, half),
              cosines = apply(tape, Function::kCosine, rows, {}, turn),
              sines = apply(tape, Function::kSine, rows, {}, turn);
  return sum(tape, anchors.rows, 2 * half,
             {{multiply(tape, real, cosines)},
              {multiply(tape, imaginary, sines, -1)},
              {.rows = multiply(tape, real, sines), .first_column = half},
              {.rows = multiply(tape, imaginary, cosines), .first_column = half}});
}

Value lengths_of(Tape& tape, const Value& rows) {
  return apply(tape, Function::kRoot, sum_groups(tape, multiply(tape, rows, rows), rows.width));
}

Value scores_of(Tape& tape, Pairing pairing, const Value& queries, const Value& table,
                const RunWiring& runs) {
  if (pairing == Pairing::kDot) return edge_dots(tape, table, queries, runs);
  const Value gaps = sum(tape, runs.edges(), table.width,
                         {{table, runs.edges_from_sources},
                          {.rows = queries, .wiring = runs.from_edges.reversed(), .scale = -1}});
  Value distances;
  if (pairing == Pairing::kManhattan) {
    distances = apply(tape, Function::kMagnitude, gaps);
  } else if (pairing == Pairing::kEuclidean) {
    distances = lengths_of(tape, gaps);
  } else {
    const Value squares = multiply(tape, gaps, gaps);
    const int64_t half = gaps.width / 2;
    distances = apply(tape, Function::kRoot,
                      add(tape, squares.columns(0, half), squares.columns(half, half)));
  }
  return sum_groups(tape, distances, distances.width, -1);
}

simt::LinkLossKind kind_of(const LossSpec& loss) {
  using enum simt::LinkLossKind;
  if (loss.kind == LossSpec::Kind::kAdversarial) return kAdversarial;
  if (loss.kind == LossSpec::Kind::kContrastive) return kContrastive;
  return loss.kind == LossSpec::Kind::kBpr ? kBpr : kCrossEntropy;
}

}  // namespace

std::vector<Value> link_losses(const Pass& pass, const TargetForm& form,
                               std::vector<Value> embeddings) {
  Tape& tape = pass.tape();
  const DecoderSpec& decoder = form.decoder;
  const Pairing pairing = pairing_of(decoder);
  for (Value& rows : embeddings) {
    if (rows && decoder.unit_length)
      rows = apply(tape, Function::kDivide, rows, lengths_of(tape, rows), 1e-12F);
  }
  const Region scale = form.feed_scale(pass.feeds);
  const auto margin = static_cast<float>(pairing == Pairing::kDot ? 0 : decoder.margin);
  std::vector<Value> all;
  for (const LinkSide side : form.sides) {
    const Value &known = embeddings[side.anchor_type], &others = embeddings[side.candidate_type];
    const FedLinks links = feed_links(pass, form, side, others.rows);
    const Value anchors = gather(tape, known, wire_picks(tape.program, links.anchors, known.rows));
    const Value scores = scores_of(
        tape, pairing, queries_of(pass, decoder, anchors, links.relations, side.replace_source),
        others, links.candidates);
    const Value gradients = tape.matrix(scores.rows, 1),
                losses = all.emplace_back(tape.matrix(anchors.rows, 1));
    tape.program.add(blocks_for_warps(anchors.rows.bound),
                     [=, loss = decoder.loss](Access& access) {
                       return simt::LinkLoss{kind_of(loss),
                                             static_cast<float>(loss.temperature),
                                             margin,
                                             access.read<float>(scale),
                                             access.read<float>(links.weights),
                                             access.read(links.candidates.from_edges.to.offsets),
                                             scores.strided(access),
                                             gradients.strided(access, Touch::kWrite),
                                             access.count(anchors.rows),
                                             access.write<float>(losses.data)};
                     });
    tape.add_gradient(scores, SumTerms::of(gradients));
  }
  return all;
}

}  // namespace squall::fused

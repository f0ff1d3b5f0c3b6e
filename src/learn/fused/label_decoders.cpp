// Follows learn/models/label_decoders.cpp.
#include "learn/fused/decoders.h"
#include "learn/fused/state.h"

namespace squall::fused {
namespace {

using namespace taped;

/// The examples of a task on edges.
class EdgeDecoder {
 public:
  EdgeDecoder(const Pass& pass, const TargetForm& form, const std::vector<Value>& embeddings)
      : pass_(pass), tape_(pass.tape()), form_(form), decoder_(form.decoder) {
    const auto get = form.targets;
    const List sources = pass.feeds.list([=] { return std::span(get().examples.sources); }),
               dests = pass.feeds.list([=] { return std::span(get().examples.dests); });
    const auto rows_of = [&](const Value& all, Region places) {
      return gather(tape_, all, wire_picks(tape_.program, {places, dests.count}, all.rows));
    };
    sources_ = rows_of(embeddings[form.source_type], sources.items);
    dests_ = rows_of(embeddings[form.dest_type], dests.items);
    ids_ = pass.feeds.list<int64_t>([=] { return std::span(get().examples.ids); }).items;
  }

  Value outputs() const {
    const Value ends = join_columns(tape_, {sources_, dests_});
    Value outputs;
    if (decoder_.kind == DecoderKind::kDenseBi) {
      outputs = combine(bilinear());
    } else if (decoder_.kind == DecoderKind::kEdgeReconstruction) {
      outputs = pass_.drop(relu(tape_, combine(ends)), ids_);
    } else if (decoder_.kind == DecoderKind::kMlp) {
      outputs = last(pass_, decoder_, pass_.ffn(decoder_.ffn_layers, ends, std::nullopt));
    } else {
      outputs = last(pass_, decoder_, join_features(ends));
    }
    return decoder_.regression ? pass_.affine("output", outputs) : outputs;
  }

  static Value last(const Pass& pass, const DecoderSpec& decoder, const Value& x) {
    return State(x).affine(pass.tape(), x.rows, pass["weight"],
                           decoder.bias ? pass.row("bias") : Value());
  }

 private:
  Value combine(const Value& x) const {
    return decoder_.bias ? pass_.affine("combine", x) : pass_.linear("combine", x);
  }

  Value bilinear() const {
    const Value sources = pass_.with("source").drop(sources_, ids_),
                dests = pass_.drop(dests_, ids_);
    std::vector<Value> columns;
    for (int64_t basis = 0; basis < decoder_.bases; ++basis) {
      const Value turned = product(tape_, sources, pass_.entry("bases", basis));
      columns.push_back(sum_groups(tape_, multiply(tape_, turned, dests), dests.width));
    }
    return join_columns(tape_, columns);
  }

  Value join_features(const Value& ends) const {
    const auto hidden = [&](const std::string& name, const Value& x) {
      return relu(tape_, pass_.norm(name + "_norm", decoder_.norm, product(tape_, x, pass_[name])));
    };
    const List fed = pass_.feeds.list<float>(
        [get = form_.targets] { return get().examples.features.values(); }, decoder_.feature_width);
    const Value both = join_columns(
        tape_, {hidden("ends", ends),
                hidden("features", Value::of(fed.items, ends.rows, decoder_.feature_width))});
    return hidden("join", pass_.ffn(decoder_.ffn_layers, pass_.drop(both, ids_), ids_));
  }

  const Pass& pass_;
  Tape& tape_;
  const TargetForm& form_;
  const DecoderSpec& decoder_;
  Value sources_, dests_;
  Region ids_;
};

simt::LabelLossKind kind_of(const LossSpec& loss) {
  using enum simt::LabelLossKind;
  switch (loss.kind) {
    case LossSpec::Kind::kCrossEntropy:
      return kCrossEntropy;
    case LossSpec::Kind::kMultilabel:
      return kMultilabel;
    case LossSpec::Kind::kFocal:
      return kFocal;
    case LossSpec::Kind::kMse:
      return kMse;
    default:
      return kShrinkage;
  }
}

}  // namespace

Value label_losses(const Pass& pass, const TargetForm& form, const std::vector<Value>& embeddings) {
  Tape& tape = pass.tape();
  // The nodes of a task on nodes are distinct, so its examples are the embeddings in order.
  const Value outputs = form.decoder.kind == DecoderKind::kLinear
                            ? EdgeDecoder::last(pass, form.decoder, embeddings[form.dest_type])
                            : EdgeDecoder(pass, form, embeddings).outputs();
  const int64_t width = form.targets().examples.labels.width;
  const List fed = pass.feeds.list<float>(
      [get = form.targets] { return get().examples.labels.values(); }, width);
  const Value labels = Value::of(fed.items, outputs.rows, width),
              gradients = tape.matrix(outputs.rows, outputs.width),
              losses = tape.matrix(outputs.rows, 1);
  tape.program.add(
      blocks_for_warps(outputs.rows.bound),
      [=, loss = form.decoder.loss, scale = form.feed_scale(pass.feeds)](Access& access) {
        return simt::LabelLoss{kind_of(loss),
                               static_cast<float>(loss.alpha),
                               static_cast<float>(loss.gamma),
                               access.list(loss.class_weights),
                               access.list(loss.positive_weights),
                               access.read<float>(scale),
                               outputs.strided(access),
                               labels.strided(access),
                               gradients.strided(access, Touch::kWrite),
                               access.count(outputs.rows),
                               outputs.width,
                               access.write<float>(losses.data)};
      });
  tape.add_gradient(outputs, SumTerms::of(gradients));
  return losses;
}

}  // namespace squall::fused

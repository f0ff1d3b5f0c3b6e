#include "learn/checkpoint/model_record.h"

#include <set>
#include "base/text.h"
#include "graph/feature_record.h"
#include "learn/models/parameters.h"

namespace squall {
namespace {

using Words = std::vector<std::string>;

/// Spells the columns as the options on features do: "type:a,b".
std::string name_columns(const ItemType& type, std::span<const int> columns) {
  Words names;
  for (const int column : columns) names.push_back(type.columns[column].name);
  return type.name + ":" + join(names, ",");
}

Json describe_node_inputs(const Schema& schema, const ModelSpec& spec) {
  if (spec.encoder >= EncoderKind::kLearnable || spec.is_light()) return Json::object();
  Words features;
  bool has_both = false;
  int64_t category_width = 0;
  for (int t = 0; t < schema.num_node_types(); ++t) {
    for (size_t first = 0; const int count : spec.feature_groups[t]) {
      features.push_back(
          name_columns(schema.node_types[t], std::span(spec.features[t]).subspan(first, count)));
      first += count;
    }
    for (const EncodedInput& input : spec.encoded[t]) {
      if (input.language_model) continue;
      features.push_back(schema.node_types[t].name + ":" + input.name);
      category_width = input.width;
    }
    has_both = has_both || (spec.has_inputs(t) && spec.row_widths[t] > 0);
  }
  Json json = {{"hidden_size", spec.hidden_size},
               {"node_feat_name", features},
               {"use_node_embeddings", has_both},
               {"input_activate",
                name_of(spec.input_relu ? Activation::kRelu : Activation::kNone, kActivationNames)},
               {"num_ffn_layers_in_input", spec.input_ffn_layers}};
  if (category_width > 0) json["category_embed_size"] = category_width;
  return json;
}

Json describe_language_models(const Schema& schema, const ModelSpec& spec) {
  Words words;
  for (int index = 0; const LanguageModelSpec& model : spec.language_models) {
    words.push_back("model_name=" + model.name.name);
    if (!model.name.revision.empty()) words.push_back("revision=" + model.name.revision);
    for (int t = 0; t < schema.num_node_types(); ++t) {
      for (const EncodedInput& input : spec.encoded[t]) {
        if (input.language_model == index)
          words.push_back(fmt::format("node_types={}:{}", schema.node_types[t].name, input.name));
      }
    }
    words.push_back(fmt::format("pooling={}", name_of(model.readout.pooling, kPoolingNames)));
    words.push_back(fmt::format("normalize={}", model.readout.unit_length));
    ++index;
  }
  return words.empty() ? Json::object() : Json{{"node_lm_models", words}};
}

Json describe_edge_inputs(const Schema& schema, const ModelSpec& spec) {
  Words features;
  for (int r = 0; r < schema.num_relations(); ++r) {
    if (!spec.edge_features[r].empty())
      features.push_back(name_columns(schema.relations[r], spec.edge_features[r]));
  }
  return {{"edge_feat_name", features}};
}

Json describe_layers(const Schema& schema, const ModelSpec& spec) {
  using enum EncoderKind;
  const EncoderKind kind = spec.encoder;
  Json json = {{"model_encoder_type", name_of(kind, kEncoderNames)}};
  if (spec.layers == 0) return json;
  if (spec.is_light()) {
    json.update({{"num_layers", spec.layers}, {"hidden_size", spec.hidden_size}});
    return json;
  }
  std::set<std::string> constructed;
  for (const int r : spec.constructing)
    constructed.insert(schema.node_types[schema.relations[r].dest_type].name);
  json.update({{"num_layers", spec.layers},
               {"hidden_size", spec.hidden_size},
               {"out_emb_size", spec.out_size},
               {"use_residual", spec.residual},
               {"num_ffn_layers_in_gnn", spec.ffn_layers},
               {"construct_feat_ntype", constructed}});
  if (kind != kRgcn && kind != kSage) json["num_heads"] = spec.attention_heads;
  if (kind == kRgcn) json["num_bases"] = spec.bases > 0 ? spec.bases : -1;
  if (kind == kRgcn || kind == kRgat) json["use_self_loop"] = spec.self_loop;
  if (kind == kSage) json["sage_aggregator"] = name_of(spec.aggregator, kAggregatorNames);
  if (kind != kGat && kind != kGatV2) json["gnn_norm"] = name_of(spec.norm, kNormNames);
  if (spec.has_edge_features()) json["edge_feat_mp_op"] = name_of(spec.edge_op, kEdgeOpNames);
  return json;
}

Json describe_link_decoder(const DecoderSpec& decoder, const char* name, bool has_margin) {
  Json json = {{"lp_decoder_type", name},
               {"lp_embed_normalizer", decoder.unit_length ? "l2_norm" : "none"}};
  if (has_margin) json["gamma"] = decoder.margin;
  return json;
}

Json describe_label_decoder(const DecoderSpec& decoder, Json json) {
  json["decoder_bias"] = decoder.bias;
  if (decoder.regression && decoder.outputs > 1 && decoder.kind != DecoderKind::kEdgeReconstruction)
    json["label_width"] = decoder.outputs;
  if (decoder.regression) return json;
  const bool is_focal = decoder.loss.kind == LossSpec::Kind::kFocal;
  json["class_loss_func"] = is_focal ? "focal" : "cross_entropy";
  json["multilabel"] = decoder.loss.kind == LossSpec::Kind::kMultilabel;
  if (!is_focal) json["num_classes"] = decoder.outputs;
  return json;
}

Json describe_decoder(const DecoderSpec& decoder) {
  switch (decoder.kind) {
    case DecoderKind::kDotProduct:
      return describe_link_decoder(decoder, "dot_product", false);
    case DecoderKind::kDistMult:
      return describe_link_decoder(decoder, "distmult", false);
    case DecoderKind::kRotatE:
      return describe_link_decoder(decoder, "rotate", true);
    case DecoderKind::kTransEL1:
      return describe_link_decoder(decoder, "transe_l1", true);
    case DecoderKind::kTransEL2:
      return describe_link_decoder(decoder, "transe_l2", true);
    case DecoderKind::kDenseBi:
      return describe_label_decoder(
          decoder, {{"decoder_type", "DenseBiDecoder"}, {"num_decoder_basis", decoder.bases}});
    case DecoderKind::kMlp:
      return describe_label_decoder(decoder, {{"decoder_type", "MLPDecoder"},
                                              {"num_ffn_layers_in_decoder", decoder.ffn_layers}});
    case DecoderKind::kMlpWithFeatures:
      return describe_label_decoder(decoder, {{"decoder_type", "MLPEFeatEdgeDecoder"},
                                              {"num_ffn_layers_in_decoder", decoder.ffn_layers},
                                              {"decoder_norm", name_of(decoder.norm, kNormNames)}});
    case DecoderKind::kLinear:
    case DecoderKind::kEdgeReconstruction:
      break;
  }
  return describe_label_decoder(decoder, Json::object());
}

Json describe_spec(const Schema& schema, const ModelSpec& spec) {
  Json json = {{"dense_embed", describe_node_inputs(schema, spec)},
               {"sparse_embed", Json::object()},
               {"lm", describe_language_models(schema, spec)},
               {"edge_embed", describe_edge_inputs(schema, spec)},
               {"gnn", describe_layers(schema, spec)},
               {"decoders", Json::object()}};
  if (std::ranges::max(spec.row_widths) > 0) json["sparse_embed"]["hidden_size"] = spec.hidden_size;
  for (const DecoderSpec& decoder : spec.decoders) {
    Json& keys = json["decoders"][decoder.scope()] = Json::object();
    for (const auto& [option, value] : decoder.purpose) keys[option] = value;
    keys.update(describe_decoder(decoder));
    if (!decoder.relation) continue;
    const Relation& relation = schema.relations[decoder.relation.value_or(0)];
    keys["remove_target_edge_type"] = decoder.relation_removed;
    if (!decoder.features.empty())
      keys["decoder_edge_feat"] = name_columns(relation, decoder.features);
  }
  return json;
}

Json describe_items(const ItemType& type) {
  Json json = {{"count", type.count()}, {"splits", Json::object()}};
  for (const SplitInfo& split : type.splits) json["splits"][split.name] = split.count;
  return json;
}

Json describe_graph(const Manifest& manifest) {
  Json json = {{"name", manifest.name},
               {"identity", manifest.identity},
               {"node_types", Json::object()},
               {"relations", Json::object()}};
  for (const NodeType& type : manifest.schema.node_types) {
    json["node_types"][type.name] = describe_items(type);
    json["node_types"][type.name]["ids_hash"] = type.ids_hash;
  }
  for (int index = 0; const Relation& relation : manifest.schema.relations) {
    json["relations"][relation.name] = describe_items(relation);
    json["relations"][relation.name]["own_reverse"] = relation.reverse == index;
    json["relations"][relation.name]["index"] = index++;
  }
  return json;
}

void record_features(const Schema& schema, const ModelSpec& spec, const ModelParts& parts,
                     Json& record) {
  const auto add = [&](ModelPart reader, const ItemType& type, const std::vector<int>& columns) {
    if (!has_part(parts, reader)) return;
    for (const int index : columns) record_feature(type, type.columns[index], record);
  };
  for (int r = 0; r < schema.num_relations(); ++r)
    add(ModelPart::kEdgeInput, schema.relations[r], spec.edge_features[r]);
  for (int t = 0; t < schema.num_node_types(); ++t) {
    add(ModelPart::kNodeInput, schema.node_types[t], spec.features[t]);
    for (const EncodedInput& input : spec.encoded[t]) {
      if (!input.mask) add(ModelPart::kNodeInput, schema.node_types[t], {input.column});
    }
  }
  for (const DecoderSpec& decoder : spec.decoders) {
    if (decoder.relation)
      add(ModelPart::kDecoder, schema.relations[*decoder.relation], decoder.features);
  }
}

}  // namespace

Json describe_model(const Manifest& manifest, const ModelSpec& spec, const ModelParts& parts) {
  const Schema& schema = manifest.schema;
  Json json = {{"model", describe_spec(schema, spec)},
               {"graph", describe_graph(manifest)},
               {"parameters", Json::object()},
               {"rows", Json::object()},
               {"transforms", Json::object()}};
  record_features(schema, spec, parts, json);
  for (const ParameterSpec& parameter : parameter_specs(schema, spec))
    json["parameters"][parameter.name] = parameter.shape;
  for (int t = 0; t < schema.num_node_types(); ++t) {
    const NodeType& type = schema.node_types[t];
    if (spec.row_widths[t] == 0) continue;
    json["rows"][type.name] = {{"count", type.count()},
                               {"ids_hash", type.ids_hash},
                               {"raw_ids", type.text_ids ? "text" : "integer"}};
  }
  return json;
}

Words to_words(const Json& value) {
  Words words;
  for (const Json& item : value.is_array() ? value : Json::array({value}))
    words.push_back(item.is_string() ? item.get<std::string>() : item.dump());
  return words;
}

}  // namespace squall

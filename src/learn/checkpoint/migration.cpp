#include "learn/checkpoint/migration.h"

#include "learn/checkpoint/model_record.h"
#include "learn/checkpoint/run_state.h"

namespace squall {
namespace {

/// Format 1 had one name for every kind of decoder, where the options have two keys or none.
Json decoder_keys(const std::string& type) {
  if (type == "linear" || type == "reconstruction") return Json::object();
  return {{type.ends_with("Decoder") ? "decoder_type" : "lp_decoder_type", type}};
}

}  // namespace

Json migrate_from_format_1(Json json) {
  Json model = {{"decoders", Json::object()}};
  for (const NamedPart& part : kEncoderParts) model[part.name] = Json::object();
  for (const auto& form : json["forms"].items()) {
    const size_t slash = form.key().rfind('/') + 1;
    const std::string scope = form.key().substr(0, slash), key = form.key().substr(slash);
    if (scope == "input/") {
      model["dense_embed"][key] = form.value().get<bool>() ? "relu" : "none";
    } else if (scope == "layer/") {
      model["gnn"][key] = form.value();
    } else {
      model["decoders"][scope] = decoder_keys(form.value());
    }
  }
  Json graph = {{"node_types", Json::object()}, {"relations", Json::object()}};
  for (int index = 0; const Json& name : json.at("relations"))
    graph["relations"][name.get<std::string>()]["index"] = index++;
  json.erase("forms");
  json.erase("relations");
  json.update(
      {{"model", model}, {"graph", graph}, {"config", Json::object()}, {"parts", Json::object()}});
  // Format 1 requires neither of these fields. A blank run is one that cannot be resumed.
  json.emplace("class_names", Json::object());
  json.emplace("run", std::move(describe_run({}).at("run")));
  return json;
}

}  // namespace squall

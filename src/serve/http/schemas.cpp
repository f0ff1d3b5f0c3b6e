#include "serve/http/schemas.h"

#include <fmt/format.h>

namespace squall {
namespace {

Json named(const std::string& name) { return {{"$ref", "#/components/schemas/" + name}}; }
Json of_type(const char* type) { return {{"type", type}}; }
Json list_of(const Json& items) { return {{"type", "array"}, {"items", items}}; }

Json saying(const char* description, Json schema) {
  schema["description"] = description;
  return schema;
}

Json at_most(int64_t count, Json list) {
  list["maxItems"] = count;
  return list;
}

Json record(const Json& properties, const Words& required = {}) {
  return {{"type", "object"}, {"properties", properties}, {"required", required}};
}

Json strict(Json schema) {
  schema["additionalProperties"] = false;
  return schema;
}

Json part_schemas() {
  const Json id = named("Id"),
             features = saying("Raw values, by the tables' columns.", of_type("object"));
  return {
      {"Id", {{"type", Words{"string", "integer"}}}},
      {"Pair", {{"type", "array"}, {"items", id}, {"minItems", 2}, {"maxItems", 2}}},
      {"Relation",
       {{"type", Words{"string", "array"}},
        {"description", "src,rel,dst, or a list of those three."}}},
      {"Node", strict(record({{"node_type", of_type("string")}, {"id", id}, {"features", features}},
                             {"id"}))},
      {"Edge",
       strict(record(
           {{"relation", named("Relation")}, {"src", id}, {"dst", id}, {"features", features}},
           {"src", "dst"}))},
      {"Error", record({{"error", of_type("string")}}, {"error"})}};
}

Json request_schemas(const ServeConfig& limits) {
  const auto request = [&](Json properties, const Words& required) {
    properties["nodes"] = saying("Nodes that join the graph for this request.",
                                 at_most(limits.max_ids, list_of(named("Node"))));
    properties["edges"] = saying("Edges that join the graph for this request.",
                                 at_most(limits.max_edges, list_of(named("Edge"))));
    return strict(record(properties, required));
  };
  const Json ids = at_most(limits.max_ids, list_of(named("Id"))),
             pairs = at_most(limits.max_ids, list_of(named("Pair"))), type = of_type("string"),
             relation = named("Relation"), flag = of_type("boolean"),
             task = saying("The task's name, if several fit.", of_type("string"));
  return {
      {"PredictRequest", request({{"node_type", type},
                                  {"ids", saying("For labels on nodes.", ids)},
                                  {"relation", relation},
                                  {"pairs", saying("For labels on edges.", pairs)},
                                  {"task", task}},
                                 {})},
      {"EmbedRequest", request({{"node_type", type}, {"ids", ids}}, {"ids"})},
      {"ScoreRequest", request({{"relation", relation}, {"pairs", pairs}}, {"pairs"})},
      {"RecommendRequest",
       request(
           {{"relation", relation},
            {"ids", saying("The sources.", ids)},
            {"top_k",
             {{"type", "integer"}, {"minimum", 1}, {"maximum", kLongestList}, {"default", 10}}},
            {"include_seen",
             saying("Also list destinations that the source has an edge to.", flag)},
            {"exclude_self", saying("Keep a node out of its own list.", flag)},
            {"stored_candidates",
             saying("Stored destinations keep the embeddings that they have without the new edges.",
                    flag)}},
           {"ids"})}};
}

Json response_schemas() {
  const Json ids = list_of(named("Id")), pairs = list_of(named("Pair")),
             numbers = list_of(of_type("number"));
  return {{"Predictions",
           record({{"ids", ids},
                   {"pairs", pairs},
                   {"predictions",
                    saying("Probabilities, or the values of a regression.", list_of(numbers))},
                   {"classes", saying("The likeliest class, where each item has one.", ids)}},
                  {"predictions"})},
          {"Embeddings",
           record({{"ids", ids}, {"embeddings", list_of(numbers)}}, {"ids", "embeddings"})},
          {"Scores", record({{"pairs", pairs}, {"scores", numbers}}, {"pairs", "scores"})},
          {"Recommendations",
           record({{"ids", ids},
                   {"recommendations", saying("For each source, the best first.", list_of(ids))},
                   {"scores", list_of(numbers)}},
                  {"ids", "recommendations", "scores"})}};
}

Json graphstorm_schemas() {
  const Json text = of_type("string"), id = named("Id"), features = of_type("object");
  const Json node = record({{"node_type", text}, {"node_id", id}, {"features", features}},
                           {"node_type", "node_id"});
  const Json edge = record({{"edge_type", list_of(text)},
                            {"src_node_id", id},
                            {"dest_node_id", id},
                            {"features", features}},
                           {"edge_type", "src_node_id", "dest_node_id"});
  const Json target = record({{"node_type", text}, {"node_id", id}}, {"node_type", "node_id"});
  const Json result =
      record({{"node_type", text}, {"node_id", id}, {"prediction", list_of(of_type("number"))}});
  return {
      {"Invocation",
       record({{"version", text},
               {"gml_task", {{"enum", Words{"node_classification", "node_regression"}}}},
               {"graph", record({{"nodes", list_of(node)}, {"edges", list_of(edge)}}, {"nodes"})},
               {"targets", list_of(target)}},
              {"gml_task", "graph", "targets"})},
      {"InvocationResponse", record({{"status_code", of_type("integer")},
                                     {"request_uid", text},
                                     {"message", text},
                                     {"error", text},
                                     {"data", record({{"results", list_of(result)}})}},
                                    {"status_code", "request_uid", "message", "error", "data"})}};
}

}  // namespace

Json body_schemas(const ServeConfig& limits) {
  Json schemas = request_schemas(limits);
  for (const Json& more : {response_schemas(), part_schemas(), graphstorm_schemas()})
    schemas.update(more);
  return schemas;
}

}  // namespace squall

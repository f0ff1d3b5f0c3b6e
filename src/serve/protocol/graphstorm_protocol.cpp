#include "serve/protocol/graphstorm_protocol.h"

#include <fmt/ranges.h>
#include <openssl/sha.h>

#include <set>

#include "base/text.h"
#include "serve/protocol/fields.h"

namespace squall {
namespace {

constexpr const char* kVersion = "gs-realtime-v0.1";

void read_task(const QueryFields& fields, Query& query) {
  query.task = blaming(Fault::kWrongTask, [&] { return fields.text("gml_task"); });
  if (query.task == "node_classification" || query.task == "node_regression") return;
  refuse(Fault::kWrongTask, "gml_task is {}, and must be node_classification or node_regression",
         quote(query.task));
}

void read_graph(const QueryFields& fields, const ServeConfig& limits, Query& query) {
  const QueryFields graph(fields.at("graph"), "graph");
  for (const QueryFields& node : graph.objects("nodes", limits.max_ids, "max_ids"))
    query.nodes.push_back({node.text("node_type"), node.id("node_id"), node.take_features()});
  for (const QueryFields& edge : graph.objects("edges", limits.max_edges, "max_edges")) {
    query.edges.push_back({edge.relation("edge_type"), edge.id("src_node_id"),
                           edge.id("dest_node_id"), edge.take_features()});
  }
}

void read_targets(const QueryFields& fields, const ServeConfig& limits, Query& query) {
  for (const QueryFields& target : fields.objects("targets", limits.max_ids, "max_ids")) {
    query.target_types.push_back(target.text("node_type"));
    query.ids.push_back(target.id("node_id"));
    query.target_ids.push_back(target.at("node_id"));
  }
  if (query.ids.empty()) refuse(Fault::kNoTargets, "the request has no targets");
}

void check_target_types(const Query& query) {
  std::set<std::string_view> sent;
  for (const SentNode& node : query.nodes) sent.insert(node.type);
  for (const std::string& type : query.target_types) {
    if (sent.contains(type)) continue;
    refuse(Fault::kTargetType, "a target has the type {}, and the graph that was sent has none",
           quote(type));
  }
}

}  // namespace

Query parse_invocation(std::string_view body, const ServeConfig& limits) {
  Json document = parse_json(body, "the request");
  const QueryFields fields(document, "the request");
  if (fields.has("version") && fields.text("version") != kVersion)
    fields.reject_value("version", fields.at("version"), kVersion);
  Query query{.ask = Ask::kInvoke};
  read_task(fields, query);
  read_targets(fields, limits, query);
  blaming(Fault::kBadGraph, [&] { read_graph(fields, limits, query); });
  check_target_types(query);
  return query;
}

std::string request_uid(std::string_view body) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> hash{};
  SHA256(reinterpret_cast<const unsigned char*>(body.data()), body.size(), hash.data());
  return fmt::format("{:02x}", fmt::join(hash.end() - 8, hash.end(), ""));
}

int graphstorm_code(Fault fault) {
  constexpr std::array kCodes = {400, 404, 413, 411, 404, 401, 403, 421};
  return kCodes.at(static_cast<size_t>(fault));
}

Reply graphstorm_response(int code, const std::string& uid, const std::string& text, Reply data) {
  return {{"status_code", code},
          {"request_uid", uid},
          {"message", code == 200 ? text : ""},
          {"error", code == 200 ? "" : text},
          {"data", std::move(data)}};
}

}  // namespace squall

#include "serve/protocol/own_protocol.h"

#include "serve/protocol/fields.h"

namespace squall {
namespace {

void read_ids(const QueryFields& fields, const ServeConfig& limits, Query& query) {
  for (const Json& id : fields.list("ids", limits.max_ids, "max_ids"))
    query.ids.push_back(fields.spell_id(id, "ids"));
}

void read_pairs(const QueryFields& fields, const ServeConfig& limits, Query& query) {
  std::vector<std::string>& dests = query.dests.emplace();
  for (const Json& pair : fields.list("pairs", limits.max_ids, "max_ids")) {
    if (!pair.is_array() || pair.size() != 2)
      fields.reject_value("pairs", pair, "a source and a destination in each of its lists");
    query.ids.push_back(fields.spell_id(pair[0], "pairs"));
    dests.push_back(fields.spell_id(pair[1], "pairs"));
  }
}

void read_list_options(const QueryFields& fields, Query& query) {
  if (fields.has("top_k")) {
    const Json& top_k = fields.at("top_k");
    if (!top_k.is_number_integer() || top_k < 1 || top_k > kLongestList)
      fields.reject_value("top_k", top_k, fmt::format("a whole number from 1 to {}", kLongestList));
    query.top_k = top_k.get<int64_t>();
  }
  query.include_seen = fields.flag("include_seen");
  query.exclude_self = fields.flag("exclude_self");
  query.stored_candidates = fields.flag("stored_candidates");
}

void read_additions(const QueryFields& fields, const ServeConfig& limits, Query& query) {
  for (const QueryFields& node : fields.objects("nodes", limits.max_ids, "max_ids")) {
    node.allow_only({"node_type", "id", "features"});
    query.nodes.push_back({node.optional_text("node_type"), node.id("id"), node.take_features()});
  }
  for (const QueryFields& edge : fields.objects("edges", limits.max_edges, "max_edges")) {
    edge.allow_only({"relation", "src", "dst", "features"});
    query.edges.push_back({edge.has("relation") ? edge.relation("relation") : "", edge.id("src"),
                           edge.id("dst"), edge.take_features()});
  }
}

}  // namespace

Query parse_query(Ask ask, std::string_view body, const ServeConfig& limits) {
  Json document = parse_json(body, "the request");
  const QueryFields fields(document, "the request");
  const bool of_pairs = ask == Ask::kScore || (ask == Ask::kPredict && fields.has("pairs"));
  if (ask == Ask::kScore) {
    fields.allow_only({"relation", "pairs", "nodes", "edges"});
  } else if (of_pairs) {
    fields.allow_only({"relation", "pairs", "task", "nodes", "edges"});
  } else if (ask == Ask::kRecommend) {
    fields.allow_only({"relation", "ids", "top_k", "include_seen", "exclude_self",
                       "stored_candidates", "nodes", "edges"});
  } else if (ask == Ask::kEmbed) {
    fields.allow_only({"node_type", "ids", "nodes", "edges"});
  } else {
    fields.allow_only({"node_type", "ids", "task", "nodes", "edges"});
  }
  Query query{.ask = ask, .task = fields.optional_text("task")};
  query.type =
      fields.has("relation") ? fields.relation("relation") : fields.optional_text("node_type");
  of_pairs ? read_pairs(fields, limits, query) : read_ids(fields, limits, query);
  read_list_options(fields, query);
  read_additions(fields, limits, query);
  return query;
}

}  // namespace squall

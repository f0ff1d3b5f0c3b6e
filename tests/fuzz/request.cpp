#include "harness.h"
#include "serve/protocol/graphstorm_protocol.h"
#include "serve/protocol/own_protocol.h"

void squall::try_input(std::string_view bytes) {
  const ServeConfig limits{.max_ids = 8, .max_edges = 8};
  for (const Ask ask : {Ask::kPredict, Ask::kEmbed, Ask::kScore, Ask::kRecommend, Ask::kInvoke}) {
    try {
      const Query query =
          ask == Ask::kInvoke ? parse_invocation(bytes, limits) : parse_query(ask, bytes, limits);
      ensure(std::max({query.ids.size(), query.nodes.size(), query.edges.size()}) <= 8,
             "a query is within the limits");
      ensure(!query.dests || query.dests->size() == query.ids.size(), "each pair has two ends");
      ensure(query.top_k >= 1 && query.top_k <= kLongestList, "top_k is in range");
      for (const SentNode& node : query.nodes)
        ensure(node.features.is_object(), "features have names");
      for (const SentEdge& edge : query.edges)
        ensure(edge.features.is_object(), "features have names");
    } catch (const InputError& error) {
      ensure(Json::accept(text_of(graphstorm_response(400, request_uid(bytes), error.what()))),
             "any error can be sent as JSON");
    }
  }
}

#include "config/answer_config.h"

#include <fmt/format.h>

#include "base/uris.h"

namespace squall {
namespace {

void declare_relation(Options& options, AnswerConfig& config) {
  options.add("relation", config.relation, "The relation to score, as `src,rel,dst`.")
      .by_default("the one that was trained on");
}

void declare_hidden_splits(Options& options, AnswerConfig& config) {
  options.add("hide_splits", config.hide_splits,
              "Splits, such as `test_mask`, whose edges count as unknown and carry no messages.");
}

}  // namespace

void declare_pair_options(Options& options, AnswerConfig& config) {
  options.section("Scoring pairs");
  options.add("pairs", config.pairs,
              "A table of sources and destinations [to score](recommending.md#scoring-pairs), in "
              "place of the graph's own items.");
  declare_relation(options, config);
  options.add("id_columns", config.id_columns, "The table's columns of sources and destinations.")
      .by_default("`src_nid` and `dst_nid`, or the names of their node types");
  declare_hidden_splits(options, config);
}

void declare_recommend_options(Options& options, AnswerConfig& config) {
  options.section("Recommending");
  declare_relation(options, config);
  options.add("top_k", config.top_k, {.least = 1, .most = kLongestList},
              "Destinations for each source.");
  options.add("output_dir", config.output_dir, "Where the lists go.").required().value_name =
      kPathOrUri;
  options
      .add("sources", config.sources,
           "A table, or a text file with an id on each line, of the sources that get lists.")
      .by_default("all");
  options.add("id_columns", config.id_columns, "That table's column of ids.")
      .by_default("`src_nid`, the name of its node type, or its only one");
  options.add("include_seen", config.include_seen,
              "Also list destinations that the source has an edge to.");
  options.add("exclude_self", config.exclude_self, "Keep a node out of its own list.");
  declare_hidden_splits(options, config);
  options
      .add("index", config.index,
           "Search [an approximate index](recommending.md#an-approximate-index) of FAISS's, such "
           "as `HNSW32` or `IVF1024,Flat`.")
      .by_default("an exact search");
  options.add("index_search", config.index_search,
              "FAISS's settings for the search, such as `efSearch=128` or `nprobe=32`.");
  options.add("index_python", config.index_python, "The Python that has FAISS.");
}

void declare_serve_options(Options& options, AnswerConfig& config) {
  ServeConfig& serve = config.serve;
  options.section("Serving");
  options
      .add("port", serve.port, {.least = 0, .most = 65535},
           "The port to listen on. 0 takes a free one.")
      .by_default("8080");
  options.add("host", serve.host,
              "The address to listen on. Any but loopback needs [a token](serving.md#access).");
  options.add("socket", serve.socket, "A Unix socket to listen on instead.");
  options.add("token_file", serve.token_file, "A file with the token that requests must carry.")
      .by_default(fmt::format("the variable `{}`", kTokenVariable));
  options.add_bytes("max_body_size", serve.max_body_size, 1, "The largest request, such as 16M.")
      .by_default("8M");
  options.add("max_ids", serve.max_ids, kSize, "The most ids, pairs or new nodes in a request.");
  options.add("max_edges", serve.max_edges, {.least = 1, .most = 1 << 30},
              "The most edges that are sampled for a request with new nodes or edges.");
  options.add("max_queue", serve.max_queue, {.least = 1, .most = 1 << 12},
              "The most requests that may wait.");
  declare_hidden_splits(options, config);
}

}  // namespace squall

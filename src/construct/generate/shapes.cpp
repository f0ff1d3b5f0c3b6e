// The counts are those of the Open Graph Benchmark's ogbn-mag and ogbn-papers100M.
#include "construct/generate/shapes.h"

namespace squall {
namespace {

constexpr const char* kMagModel = R"(version: 1.0
gsf:
  model:
    model_encoder_type: rgcn
    num_layers: 2
    hidden_size: 128
    node_feat_name: ["paper:feat"]
  training:
    fanout: "10,10"
    batch_size: 1024
    eval_batch_size: 1024
    lr: 0.003
    sparse_optimizer_lr: 0.01
)";

constexpr const char* kMagNodes = R"(  node_classification:
    num_epochs: 3
    use_mini_batch_infer: true
    target_ntype: paper
    label_field: label
    num_classes: 349
)";

constexpr const char* kMagLinks = R"(  link_prediction:
    num_epochs: 1
    use_mini_batch_infer: false
    train_etype: ["author,writes,paper"]
    eval_etype: ["author,writes,paper"]
    reverse_edge_types_map: ["author,writes,writes-rev,paper"]
    exclude_training_targets: true
    lp_decoder_type: dot_product
    train_negative_sampler: joint
    num_negative_edges: 32
    num_negative_edges_eval: 100
    eval_metric: [mrr]
)";

constexpr const char* kPapersNodes = R"(version: 1.0
gsf:
  model:
    model_encoder_type: rgcn
    num_layers: 3
    hidden_size: 128
    node_feat_name: ["feat"]
  training:
    fanout: "5,10,15"
    eval_fanout: "5,10,15"
    batch_size: 128
    eval_batch_size: 128
    lr: 0.001
  node_classification:
    num_epochs: 4
    use_mini_batch_infer: true
    label_field: labels
    num_classes: 172
)";

}  // namespace

GraphShape shape_of(ShapeName name) {
  if (name == ShapeName::kPapers) {
    return {.nodes = {{"node", 111'059'956}},
            .edges = {{0, "edge", 0, 1'615'685'872, std::nullopt, 1.6}},
            .label = "labels",
            .classes = 172,
            .skewed_classes = false,
            .homophily = 0.6,
            .split = {0.011, 0.001, 0.002},
            .configs = {{"papers_nc.yaml", kPapersNodes}}};
  }
  return {.nodes = {{"paper", 736'389},
                    {"author", 1'134'649},
                    {"institution", 8'740},
                    {"field", 59'965}},
          .edges = {{1, "writes", 0, 7'145'660, 1.6, 3.0, true},
                    {0, "cites", 0, 5'416'271, 3.0, 1.6},
                    {1, "affiliated_with", 2, 1'043'998, 5.0, 1.2},
                    {0, "has_topic", 3, 7'505'078, 8.0, 1.2}},
          .label = "label",
          .classes = 349,
          .skewed_classes = true,
          .homophily = 0.3,
          .split = {0.85, 0.09, 0.05},
          .configs = {{"mag_nc.yaml", std::string(kMagModel) + kMagNodes},
                      {"mag_lp.yaml", std::string(kMagModel) + kMagLinks}}};
}

}  // namespace squall

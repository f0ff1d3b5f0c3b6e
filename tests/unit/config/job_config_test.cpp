// What is read from a job's YAML file and flags, and what is rejected whatever the graph.
#include "config/job_config.h"

#include <gmock/gmock.h>

#include "base/text.h"
#include "config/flags.h"
#include "config/yaml_file.h"
#include "support/bad_input.h"

namespace squall {
namespace {

using testing::ElementsAre;

constexpr const char* kModel = R"(version: 1.0
gsf:
  model:
    model_encoder_type: rgcn
    num_layers: 2
    hidden_size: 20
    node_feat_name:
    - user:feat
    fanout: 4,3
    lr: 0.01
    global_batch_size: 32
    num_epochs: 4
)";

std::string node_job() {
  return std::string(kModel) + R"(  node_classification:
    target_ntype: user
    label_field: kind
    num_classes: 3
)";
}

std::string link_job() {
  return std::string(kModel) + R"(  link_prediction:
    train_etype:
    - user,buys,item
)";
}

/// Reads and checks a job in the order that `train` does.
JobConfig read_job(const std::string& yaml, Words flags = {}) {
  const TestFile file("job.yaml", yaml);
  flags.insert(flags.begin(), {"--part-config", "g.json"});
  JobConfig config;
  Options options;
  declare_job_options(options, config);
  const std::vector<Setting> given = parse_flags(options, flags);
  std::vector<Setting> settings = read_yaml_config(options, file.path());
  settings.insert(settings.end(), given.begin(), given.end());
  options.apply(settings);
  options.check_required();
  check_job_config(config);
  return config;
}

void expect_the_node_job(const JobConfig& config) {
  EXPECT_EQ(config.task, TaskKind::kNodeClassification);
  EXPECT_EQ(config.model_encoder_type, EncoderKind::kRgcn);
  EXPECT_EQ(config.num_layers, 2);
  EXPECT_EQ(config.hidden_size, 20);
  EXPECT_THAT(config.node_feat_name, ElementsAre("user:feat"));
  EXPECT_EQ(join(config.fanout, ","), "4,3");
  EXPECT_EQ(config.lr, 0.01);
  EXPECT_EQ(config.global_batch_size, 32);
  EXPECT_EQ(config.num_epochs, 4);
  EXPECT_THAT(config.target_ntype, ElementsAre("user"));
  EXPECT_EQ(config.label_field, "kind");
  EXPECT_EQ(config.num_classes, 3);
  EXPECT_TRUE(config.use_self_loop);
  EXPECT_TRUE(config.save_model_path.empty());
}

TEST(JobConfig, AFileSavedAnotherWaySaysTheSame) {
  const std::string text = node_job();
  const std::vector<std::pair<std::string, std::string>> files = {
      {"plain", text},
      {"byte-order mark and CRLF", with_utf8_mark(replace_all(text, "\n", "\r\n"))},
      {"UTF-16, CR and no-break spaces",
       as_utf16(replace_all(replace_all(text, " ", "\xa0"), "\n", "\r"))},
      {"sections level with gsf", replace_all(text, "\n  ", "\n")},
      {"other forms of values", replace_all(replace_all(text, "0.01", "1e-2"), "4,3", "[4, 3]")},
      {"an old spelling", replace_all(text, "hidden_size", "n_hidden")},
      {"null, Yes and udf",
       text + "    save_model_path: null\n    use_self_loop: Yes\nudf: {a: [b]}\n"},
  };
  for (const auto& [how, bytes] : files) {
    SCOPED_TRACE(how);
    expect_the_node_job(read_job(bytes));
  }
}

TEST(JobConfig, AWrongFlagIsRejectedWithWhatWouldDo) {
  struct Case {
    Words flags, fragments;
  };
  const std::vector<Case> cases = {
      {{"--hiden-size", "8"}, {"'--hiden-size'", "'--hidden-size'"}},
      {{"--num", "8"}, {"'--num'", "--num-layers"}},
      {{"--save-model-path", "--seed", "1"}, {"--save-model-path"}},
      {{"--lr", "fast"}, {"--lr", "'fast'", "not a number"}},
      {{"--lr", "nan"}, {"--lr", "'nan'"}},
      {{"--dropout", "1"}, {"--dropout", "below 1"}},
      {{"--num-trainers", "0"}, {"--num-trainers", "at least 1"}},
      {{"--use-self-loop", "flase"}, {"'flase'", "true nor false"}},
      {{"--model-encoder-type", "rgnc"}, {"'rgnc'", "'rgcn'"}},
      {{"--lm-encoder-only", "true"}, {"lm_encoder_only", "lm or mlp"}},
      {{"--training-method", "gelm"}, {"'gelm'", "'glem'"}},
      {{"--fanout", "5,5,5"}, {"'5,5,5'", "num_layers is 2"}},
      {{"--eval-fanout", "-1"}, {"'-1'", "num_layers is 2"}},
      {{"--fanout", "5,many"}, {"'many'", "-1 for all"}},
      {{"--eval-metric", "mrr"}, {"'mrr'", "accuracy"}},
      {{"--eval-metric", "rmse"}, {"'rmse'", "'accuracy'"}},
      {{"--model-encoder-type", "hgt", "--num-heads", "3"}, {"num_heads 3", "20"}},
      {{"--class-loss-func", "focal"}, {"two classes"}},
      {{"--imbalance-class-weights", "1,2"}, {"2 weights", "3"}},
      {{"--task", "edge_regression", "--decoder-type", "MLPEFeatEdgeDecoder"},
       {"decoder_edge_feat"}},
  };
  for (const Case& wrong : cases) {
    SCOPED_TRACE(join(wrong.flags, " "));
    expect_rejected([&] { read_job(node_job(), wrong.flags); }, wrong.fragments);
  }
}

TEST(JobConfig, AWrongFileIsRejectedWithWhatWouldDo) {
  struct Case {
    std::string right, wrong;
    Words fragments;
  };
  const std::vector<Case> cases = {
      {"hidden_size", "hidden_sise", {"line 6", "'hidden_sise'", "'hidden_size'"}},
      {"link_prediction", "link_predictoin", {"'link_predictoin'", "'link_prediction'"}},
      {"link_prediction", "edge_regression", {"label_field is required"}},
      {"user:feat", "user: feat", {"node_feat_name", "quotes"}},
      {"lr: 0.01", "lr: [0.01", {"not valid YAML"}},
      {"    lr: 0.01\n", "", {"lr is required"}},
      {"gsf:", "gfs:", {"'gsf'"}},
  };
  EXPECT_EQ(read_job(link_job()).task, TaskKind::kLinkPrediction);
  for (const Case& one : cases) {
    SCOPED_TRACE(one.wrong);
    expect_rejected([&] { read_job(replace_all(link_job(), one.right, one.wrong)); },
                    one.fragments);
  }
}

}  // namespace
}  // namespace squall

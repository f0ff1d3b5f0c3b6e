#include "learn/checkpoint/agreement.h"

#include <gmock/gmock.h>

#include "base/text.h"
#include "learn/checkpoint/stored_settings.h"
#include "support/bad_input.h"
#include "support/test_graph.h"

namespace squall {
namespace {

/// Turns "a=1 b=2" into settings.
std::vector<Setting> settings_of(const std::string& line) {
  std::vector<Setting> settings;
  for (const std::string& word : line.empty() ? Words() : split(line, " "))
    settings.push_back({split(word, "=")[0], {split(word, "=")[1]}, word});
  return settings;
}

Json record_of(JobConfig config, const std::vector<Setting>& settings) {
  Options options;
  declare_job_options(options, config);
  options.apply(settings);
  const Plan plan = make_plan(config);
  return describe_model(plan.manifest, plan.model);
}

/// The options of a model, and one further option that makes it another model.
struct Change {
  std::string model, option;
  /// The first use that the change rules out.
  Use use = Use::kFineTune;
};

class Agreement : public testing::Test {
 protected:
  JobConfig config_for(const Change& change) const {
    const bool is_plain = change.model.find("sage") != std::string::npos;
    JobConfig config = (is_plain ? plain : typed).link_config();
    config.command = Command::kEmbed;
    config.fanout = {};
    return config;
  }

  static std::vector<Change> changes() {
    const std::string edges = "task=edge_classification target_etype=user,buys,item num_classes=3";
    const std::string nodes =
        "task=node_classification target_ntype=user num_classes=2 label_field=a";
    return {{"", "model_encoder_type=rgat"},
            {"", "hidden_size=16"},
            {"", "num_layers=3"},
            {"", "out_emb_size=6"},
            {"", "num_bases=2"},
            {"", "use_self_loop=false"},
            {"", "use_residual=true"},
            {"", "gnn_norm=layer"},
            {"", "num_ffn_layers_in_gnn=1"},
            {"", "num_ffn_layers_in_input=1"},
            {"", "input_activate=relu"},
            {"", "use_node_embeddings=true"},
            {"", "node_feat_name=user:feat,feat"},
            {"", "construct_feat_ntype=item"},
            {"model_encoder_type=hgt", "num_heads=2"},
            {"model_encoder_type=sage", "sage_aggregator=mean"},
            {"", "lp_decoder_type=transe_l1"},
            {"lp_decoder_type=transe_l2", "gamma=3", Use::kEmbed},
            {"", "lp_embed_normalizer=l2_norm", Use::kEmbed},
            {edges, "decoder_type=MLPDecoder"},
            {edges, "num_decoder_basis=3"},
            {edges, "remove_target_edge_type=false", Use::kEmbed},
            {edges + " decoder_type=MLPDecoder", "num_ffn_layers_in_decoder=1"},
            {edges, "target_etype=user,follows,user", Use::kInfer},
            {nodes, "num_classes=4"},
            {nodes, "decoder_bias=false"},
            {nodes, "multilabel=true", Use::kInfer},
            {nodes, "label_field=b", Use::kInfer},
            {nodes, "target_ntype=item", Use::kInfer}};
  }

  static std::string changed(const Change& change) {
    return std::string(trim(change.model + " " + change.option));
  }

  TestGraph typed{false, 1}, plain{true, 1};
};

TEST_F(Agreement, AChangeIsRefusedUnderItsOwnKeyForTheUsesThatItSpoils) {
  for (const Change& change : changes()) {
    SCOPED_TRACE(change.option);
    const Json stored = record_of(config_for(change), settings_of(change.model)),
               wanted = record_of(config_for(change), settings_of(changed(change)));
    for (const Use use : {Use::kFineTune, Use::kEmbed, Use::kInfer, Use::kResume}) {
      const auto check = [&] { check_agreement(stored, wanted, {kWholeModel, use}, "m"); };
      if (use < change.use) {
        EXPECT_NO_THROW(check());
      } else {
        expect_rejected(check, {": " + split(change.option, "=")[0] + " is "});
      }
    }
    EXPECT_NO_THROW(check_agreement(stored, wanted, {ModelParts{}, Use::kInfer}, "m"));
  }
}

TEST_F(Agreement, AnOptionThatTheModelDoesNotUseMayChange) {
  const JobConfig config = config_for({});
  const Json wanted = record_of(
      config,
      settings_of(
          "num_heads=3 sage_aggregator=mean gamma=2 dropout=0.5 num_bases=99 edge_feat_mp_op=add"));
  EXPECT_NO_THROW(check_agreement(record_of(config, {}), wanted, {kWholeModel, Use::kResume}, "m"));
}

TEST_F(Agreement, OnlyResumingNeedsTheSameItemsAndSplits) {
  const Json stored = record_of(config_for({}), {});
  for (const std::string fact : {"/node_types/user/count", "/node_types/user/ids_hash",
                                 "/relations/user,buys,item/splits/train_mask"}) {
    Json wanted = stored;
    wanted.at("graph").at(Json::json_pointer(fact)) = 1;
    EXPECT_NO_THROW(check_agreement(stored, wanted, {kWholeModel, Use::kInfer}, "m"));
    expect_rejected([&] { check_agreement(stored, wanted, {kWholeModel, Use::kResume}, "m"); },
                    {"another graph", split(fact, "/")[2], split(fact, "/")[3]});
  }
}

TEST_F(Agreement, TheSpecAloneMakesTheSameModelAgain) {
  for (const Change& change : changes()) {
    SCOPED_TRACE(change.option);
    CheckpointInfo info;
    info.record = record_of(config_for(change), settings_of(changed(change)));
    const Json& decoder = info.record["model"]["decoders"]["decoder/"];
    for (const char* name : {"task", "label_field"}) {
      if (decoder.contains(name)) info.config.push_back({name, to_words(decoder[name])});
    }
    JobConfig blank;
    blank.command = Command::kEmbed;
    blank.part_config = config_for(change).part_config;
    EXPECT_EQ(record_of(blank, stored_settings(info, "m", {}, kWholeModel)), info.record);
  }
}

}  // namespace
}  // namespace squall

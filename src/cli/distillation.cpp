#include "cli/distillation.h"

#include "base/log.h"
#include "base/text.h"
#include "base/uris.h"
#include "construct/read/distillation_set.h"
#include "formats/arrays/array_file.h"
#include "formats/files/claims.h"
#include "formats/files/earlier_files.h"
#include "formats/tensors/torch_writer.h"
#include "learn/checkpoint/checkpoint_info.h"
#include "learn/checkpoint/run_folder.h"
#include "learn/checkpoint/stored_language_models.h"
#include "text/pretrained/model_writer.h"

namespace squall {

namespace fs = std::filesystem;

namespace {

constexpr const char* kGraphName = "texts";

LanguageModelEntry student_of(const TextConfig& text) {
  const auto entries = parse_language_models(text.distill_lm_models, "distill_lm_models");
  if (entries.size() != 1 || !entries[0].node_types.empty())
    reject("distill needs distill_lm_models, with one model_name and no node_types");
  return entries[0];
}

}  // namespace

void describe_distillation(Options& options, JobConfig& config, std::vector<Setting>& settings) {
  const TextConfig& text = config.text;
  const LanguageModelEntry entry = student_of(text);
  require_option(!text.textual_data_path.empty(), "textual_data_path", "for distill");
  require_option(!config.save_model_path.empty(), "save_model_path", "for distill");
  require_option(text.lm_tune_lr || config.lr, "lm_tune_lr", "for distill");
  require_local(config.save_model_path, "the save_model_path of distill");
  const fs::path data = text.textual_data_path;
  for (const char* split : {"train", "val"}) {
    if (!is_uri(data) && !fs::is_directory(data / split))
      reject("textual_data_path: there is no folder {}", (data / split).string());
  }
  if (config.dry_run) ModelFiles::read(ModelFolder({entry.model_name, entry.revision})).tokenizer();
  Words student = text.distill_lm_models;
  if (entry.pooling.empty()) student.emplace_back("pooling=cls");
  const std::string rate = fmt::to_string(config.lr.value_or(text.lm_tune_lr.value_or(0)));
  std::vector<Setting> own = {
      {"task", {"node_regression"}},
      {"model_encoder_type", {"lm"}},
      {"node_lm_models", student},
      {"lm_train_nodes", {"-1"}},
      {"label_field", {DistillationSet::kVectors}},
      {"decoder_bias", {"false"}},
      {"part_config", {config.save_model_path / kGraphName / fmt::format("{}.json", kGraphName)}}};
  const Words replaced = {"distill_lm_models", "textual_data_path", "max_distill_step",
                          "max_seq_len"};
  std::erase_if(settings, [&](const Setting& setting) {
    const bool is_own = find_named(own, setting.name).has_value();
    if (setting.name == "max_distill_step" && setting.origin == Setting::Origin::kFlag &&
        config.max_steps)
      reject("{} would be ignored, as max_steps is given. Leave one out.", setting.where);
    if (is_own && setting.origin == Setting::Origin::kFlag)
      reject("{} would be ignored, as distill sets it. Leave it out.", setting.where);
    return is_own || std::ranges::count(replaced, setting.name) > 0;
  });
  if (config.dry_run) own.pop_back();
  if (!config.lr) own.push_back({"lr", {rate}});
  if (!config.max_steps) own.push_back({"max_steps", {std::to_string(text.max_distill_step)}});
  config.part_config.clear();
  options.apply(own);
  std::ranges::move(own, std::back_inserter(settings));
}

Descriptor store_distillation_set(const JobConfig& config, int hosts) {
  fs::create_directories(config.save_model_path);
  Descriptor claim =
      claim_file(config.save_model_path / ".distill", "save_model_path: the file", /*seconds=*/2);
  const LanguageModelEntry student = student_of(config.text);
  build_distillation_graph({config.text.textual_data_path,
                            {{student.model_name, student.revision}, config.text.max_seq_len}},
                           {.output_dir = config.part_config.parent_path(),
                            .graph_name = kGraphName,
                            .num_parts = hosts,
                            .part_method = PartMethod::kRandom,
                            .resources = {.scratch_path = config.scratch_path}});
  return claim;
}

void write_student(const JobConfig& config) {
  const fs::path checkpoint = find_checkpoint(config.save_model_path);
  const fs::path target = config.save_model_path /
                          fmt::format("checkpoint-{}", read_checkpoint_info(checkpoint).run.step);
  const StagingFolder staged(target);
  for (const char* name : {"lm", "tokenizer", "proj"}) fs::create_directory(staged.path() / name);
  const StoredLanguageModel model = read_language_models(checkpoint).at(0);
  with_weights(checkpoint, model, [&](auto weights) {
    write_encoder(staged.path() / "lm", model.files, weights, model.readout);
  });
  for (const char* name : {"lm", "tokenizer"}) write_tokenizer(staged.path() / name, model.files);
  const ArrayFile dense(checkpoint / kDenseFile);
  const Array projection = dense.get("values/decoder/weight", DType::kFloat32, -1);
  TorchWriter writer(staged.path() / "proj" / "pytorch_model.bin",
                     projection.rows / model.architecture.width);
  writer.append(projection.bytes());
  writer.finish();
  const std::vector<fs::path> entries(fs::directory_iterator(config.save_model_path), {});
  for (const fs::path& entry : entries) {
    if (!entry.filename().string().starts_with("checkpoint-") || !fs::exists(entry / "proj"))
      continue;
    const fs::path aside = unused_path(config.save_model_path / "earlier-student-");
    fs::rename(entry, aside);
    log_info("An earlier student is now in {}", aside.string());
  }
  publish_folder(staged.path(), target);
  log_info("The student is in {}", target.string());
}

}  // namespace squall

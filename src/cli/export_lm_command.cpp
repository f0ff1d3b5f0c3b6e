// `export-lm`: a checkpoint's language model, as a folder that `transformers` loads.
#include "base/text.h"
#include "base/uris.h"
#include "cli/commands.h"
#include "formats/files/files.h"
#include "learn/checkpoint/checkpoint_source.h"
#include "learn/checkpoint/graphstorm_checkpoint.h"
#include "learn/checkpoint/run_folder.h"
#include "learn/checkpoint/stored_language_models.h"
#include "text/pretrained/model_writer.h"

namespace squall {
namespace {

namespace fs = std::filesystem;

struct ExportModelOptions {
  fs::path restore_model_path, output_dir;
  std::string text;
};

void declare_export_lm(Options& options, ExportModelOptions& values) {
  options
      .add("restore_model_path", values.restore_model_path,
           "A checkpoint, or a `save_model_path`, whose best one is taken.")
      .required()
      .value_name = kPathOrUri;
  options.add("output_dir", values.output_dir, "A new folder for the model and its tokenizer.")
      .required();
  options.add(
      "text", values.text,
      "`type:text` of the first text that the model reads, where there are several models.");
}

StoredLanguageModel choose_model(const fs::path& checkpoint, const std::string& text) {
  if (is_graphstorm_checkpoint(checkpoint))
    reject("{} is GraphStorm's, and holds no tokenizer. Train from it for a step first.",
           checkpoint.string());
  Words labels;
  const std::vector<StoredLanguageModel> models = read_language_models(checkpoint);
  for (const StoredLanguageModel& model : models) {
    if (labels.emplace_back(model.label) == text || (text.empty() && models.size() == 1))
      return model;
  }
  if (models.empty()) reject("the checkpoint {} holds no language model", checkpoint.string());
  reject("--text must name one of the checkpoint's language models. {}", offer_names(text, labels));
}

void export_lm(const ExportModelOptions& options) {
  const fs::path target =
      fs::weakly_canonical(fs::absolute(options.output_dir / "x")).parent_path();
  if (fs::exists(target) && !(fs::is_directory(target) && fs::is_empty(target)))
    reject("{} exists. Remove it, or name another --output-dir.", options.output_dir.string());
  require_writable_folder(target.parent_path(), "the folder around --output-dir");
  CheckpointSource source(options.restore_model_path, /*scratch_path=*/"");
  source.fetch();
  const fs::path checkpoint = find_checkpoint(source.path());
  const StoredLanguageModel model = choose_model(checkpoint, options.text);
  const StagingFolder staged(target);
  with_weights(checkpoint, model, [&](auto weights) {
    write_encoder(staged.path(), model.files, weights, model.readout);
  });
  write_tokenizer(staged.path(), model.files);
  publish_folder(staged.path(), target);
  log_info("The model is in {}", options.output_dir.string());
}

}  // namespace

Invocation export_lm_command() { return simple_command(declare_export_lm, export_lm); }

}  // namespace squall

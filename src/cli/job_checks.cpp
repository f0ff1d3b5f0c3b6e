#include "cli/job_checks.h"

#include "base/text.h"
#include "engine/device/opened.h"
#include "formats/files/files.h"
#include "learn/checkpoint/graphstorm_checkpoint.h"
#include "learn/checkpoint/graphstorm_transforms.h"
#include "learn/checkpoint/run_folder.h"
#include "learn/memory/device_budget.h"
#include "learn/model/pretrained_weights.h"
#include "learn/plan/saved_plan.h"
#include "learn/train/job_outputs.h"

namespace squall {
namespace fs = std::filesystem;
namespace {

void check_nothing_is_untrained(const Plan& plan) {
  const auto require = [&](ModelPart part, const char* name) {
    if (has_part(plan.restoring.parts, part)) return;
    reject(
        "restore_model_layers leaves out {}, so the results would come from untrained weights. Add "
        "it, or fine-tune with train first.",
        name);
  };
  const std::vector<ParameterSpec> parameters = parameter_specs(plan.manifest.schema, plan.model);
  const auto has_weights = [&](ModelPart part) {
    if (part == ModelPart::kRows) return std::ranges::max(plan.model.row_widths) > 0;
    return std::ranges::any_of(parameters,
                               [&](const ParameterSpec& one) { return part_of(one.name) == part; });
  };
  for (const auto& [name, part] : kEncoderParts) {
    if (has_weights(part)) require(part, name);
  }
  const bool decodes =
      plan.eval_count(Split::kTest) > 0 || !plan.config.save_prediction_path.empty();
  if (decodes && has_weights(ModelPart::kDecoder)) require(ModelPart::kDecoder, "decoder");
}

/// The model that the config in `file` makes on this job's graph. There is none if Squall cannot
/// run that config, and then only the shapes of the weights can be compared.
std::optional<Json> model_of_config(const fs::path& file, const Plan& plan) {
  try {
    return describe_model(plan.manifest, make_saved_plan(file, plan).model);
  } catch (const InputError& error) {
    log_info("note: the job is not compared with {}: {}", file.string(), error.what());
    return std::nullopt;
  }
}

/// GraphStorm's checkpoints, and Squall's of format 1, do not record options such as `gamma` and
/// `label_field`. The config that was saved beside them does.
void check_saved_config(const Plan& plan, const fs::path& checkpoint, const Restoring& restoring) {
  const bool is_foreign = is_graphstorm_checkpoint(checkpoint);
  if (!is_foreign) {
    const std::optional<RunState> run = read_run_state(checkpoint);
    if (!run || !run->subject.is_null()) return;
  }
  const fs::path file = find_run_record(checkpoint, kRunConfigFile);
  std::optional<Json> trained = file.empty() ? std::nullopt : model_of_config(file, plan);
  if (!trained) return;
  // Turning this off is the way to ask for GraphStorm's own layer-by-layer results.
  for (Json& decoder : trained->at("model").at("decoders")) {
    if (is_foreign) decoder.erase("remove_target_edge_type");
  }
  check_agreement(*trained, describe_model(plan.manifest, plan.model, restoring.parts), restoring,
                  checkpoint);
}

}  // namespace

void check_job(const Plan& plan) {
  const JobConfig& config = plan.config;
  check_job_outputs(plan, config.resume);
  if (!plan.changes_weights()) check_nothing_is_untrained(plan);
  const fs::path best =
      plan.trains() && config.resume ? best_checkpoint(config.save_model_path) : "";
  if (!best.empty()) check_saved_config(plan, best, {kWholeModel, Use::kResume});
  if (config.restore_model_path.empty()) return;
  const fs::path checkpoint = find_checkpoint(config.restore_model_path);
  if (is_graphstorm_checkpoint(checkpoint))
    check_graphstorm_transforms(checkpoint, plan.manifest, plan.model, plan.restoring.parts);
  check_saved_config(plan, checkpoint, plan.restoring);
}

void check_text_cache(const Plan& plan, bool is_in_bucket) {
  if (!plan.config.text.cache_lm_embed || plan.model.language_models.empty()) return;
  if (is_in_bucket)
    reject("cache_lm_embed writes beside the graph, and cannot do that in a bucket");
  require_writable_folder(text_cache_folder(plan.config), "the folder of cache_lm_embed");
}

void show_residency(const Plan& plan, const Layout& layout) {
  const JobConfig& config = plan.config;
  if (config.device == DeviceChoice::kCpu) return;
  const backend::Opened gpu = config.resident_size ? backend::Opened() : backend::open(0);
  if (!gpu.why_not.empty()) {
    if (config.device == DeviceChoice::kCuda)
      fmt::println(
          "To see what would stay on the GPUs, give resident_size: half of a GPU's memory.");
    return;
  }
  const Residency residency = residency_of(plan, gpu.free_bytes);
  const ModelSpec& spec = plan.model;
  fmt::println("If each rank has a GPU of its own, and keeps up to {} there:\n  {}.",
               format_bytes(residency.bytes),
               describe(plan_residency(plan.manifest, layout, {spec.features, spec.edge_features},
                                       spec.row_widths, residency,
                                       /*has_ring=*/config.backend != Collectives::kGloo)));
}

}  // namespace squall

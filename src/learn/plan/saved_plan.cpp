#include "learn/plan/saved_plan.h"

#include "config/yaml_file.h"

namespace squall {

Plan make_saved_plan(const std::filesystem::path& file, const Plan& plan) {
  JobConfig config;
  config.command = Command::kEmbed;
  Options options;
  declare_job_options(options, config);
  std::vector<Setting> settings = read_yaml_config(options, file);
  std::erase_if(settings, [](const Setting& setting) { return !describes_model(setting.name); });
  options.apply(settings);
  options.check_required();
  config.part_config = plan.config.part_config;
  config.text.found_models = plan.config.text.found_models;
  config.scratch_path = config.save_embed_path = plan.config.scratch_folder();
  check_job_config(config);
  return make_plan(config);
}

}  // namespace squall

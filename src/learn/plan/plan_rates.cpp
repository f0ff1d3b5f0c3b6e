// Each input has an encoder: for numbers their rows of the projection, for categories their table,
// and for a text its language model. `input_lr` and `freeze_inputs` give those rates of their own.
#include "base/text.h"
#include "learn/models/parameters.h"
#include "learn/plan/planning.h"

namespace squall {
namespace {

class RatePlanner {
 public:
  explicit RatePlanner(Plan& plan)
      : plan_(plan), spec_(plan.model), schema_(plan.manifest.schema), rates_(plan.rates) {}

  void run() {
    const JobConfig& config = plan_.config;
    const bool tunes = plan_.trains() && config.text.lm_train_nodes != 0;
    rates_.rows.assign(schema_.num_node_types(), config.row_rate());
    rates_.language_models.assign(
        spec_.language_models.size(),
        tunes ? config.text.lm_tune_lr.value_or(config.lr.value_or(0)) : 0);
    if (!plan_.trains()) return;
    for (const std::string& word : config.input_lr) {
      const size_t equals = word.rfind('=');
      const double rate =
          equals == std::string::npos ? 0 : parse_real(word.substr(equals + 1)).value_or(0);
      if (rate <= 0 || !std::isfinite(rate))
        reject("input_lr: {} is not of the form type:input=RATE, with a rate above 0", quote(word));
      set(word.substr(0, equals), rate, "input_lr");
    }
    for (const std::string& word : config.freeze_inputs) set(word, 0, "freeze_inputs");
    require_all_sharers();
    for (size_t index = 0; LanguageModelSpec& model : spec_.language_models)
      model.is_tuned = rates_.language_models[index++] > 0;
  }

 private:
  void require_all_sharers() const {
    for (const int type : spec_.encoded_types()) {
      for (const EncodedInput& input : spec_.encoded[type]) {
        if (!text_rates_.contains(input.language_model.value_or(-1)) ||
            named_.contains({type, input.name}))
          continue;
        reject(
            "input_lr or freeze_inputs names a text whose language model also reads {}. Name that "
            "too, or give each an entry in node_lm_models.",
            quote(schema_.node_types[type].name + ":" + input.name));
      }
    }
  }

  void set(const std::string& word, double rate, const char* option) {
    const size_t colon = word.find(':');
    const int type = schema_.node_type(word.substr(0, colon), option);
    for (const std::string& name :
         colon == std::string::npos ? Words{""} : split(word.substr(colon + 1), ",")) {
      if (!named_.emplace(type, name).second)
        reject("{}: {} is given a second rate", option, quote(word));
      if (name.empty() && spec_.row_widths[type] == 0)
        reject("{}: {} has no learnable rows. Name one of its inputs, as type:input.", option,
               quote(word));
      if (name.empty()) {
        rates_.rows[type] = rate;
      } else if (const auto input = find_named(spec_.encoded[type], name)) {
        set_encoded(type, spec_.encoded[type][*input], rate, option);
      } else {
        set_feature(type, name, rate, option);
      }
    }
  }

  void set_encoded(int type, const EncodedInput& input, double rate, const char* option) {
    const NodeType& info = schema_.node_types[type];
    if (!input.language_model)
      return rates_.dense.push_back({category_table(info, input), 0,
                                     info.columns[input.column].lists.bound * input.width, rate});
    if (rate > 0 && plan_.config.text.lm_train_nodes == 0)
      reject("{}: the language model of {} is frozen, as lm_train_nodes is 0", option,
             quote(input.name));
    if (text_rates_.try_emplace(*input.language_model, rate).first->second != rate)
      reject(
          "{}: {} shares its language model with a text that has another rate. Give each an entry "
          "in node_lm_models.",
          option, quote(input.name));
    rates_.language_models[*input.language_model] = rate;
  }

  void set_feature(int type, const std::string& name, double rate, const char* option) {
    const NodeType& info = schema_.node_types[type];
    const auto projections = feature_projections(schema_, spec_, type);
    const std::vector<int>& groups = spec_.feature_groups[type];
    const size_t before = rates_.dense.size();
    Words known = names_of(spec_.encoded[type]);
    auto next = spec_.features[type].begin();
    for (size_t group = 0; group < groups.size(); ++group) {
      const std::string scope = input_scope(info) + projections[group].first;
      for (int64_t i = 0, end = 0; i < groups[group]; ++i) {
        const ColumnInfo& column = info.columns[*next++];
        const int64_t first = std::exchange(end, end + column.width * spec_.hidden_size);
        if (known.emplace_back(column.name) != name) continue;
        rates_.dense.push_back({groups.size() > 1 ? scope + "/weight" : scope, first, end, rate});
        if (groups.size() > 1 && groups[group] == 1)
          rates_.dense.push_back({scope + "/bias", 0, spec_.hidden_size, rate});
      }
    }
    if (rates_.dense.size() == before)
      reject("{}: the model reads no input {} of {}. {}", option, quote(name), quote(info.name),
             offer_names(name, known));
  }

  Plan& plan_;
  ModelSpec& spec_;
  const Schema& schema_;
  InputRates& rates_;
  std::set<std::pair<int, std::string>> named_;
  /// By language model.
  std::map<int, double> text_rates_;
};

}  // namespace

void plan_rates(Plan& plan) { RatePlanner(plan).run(); }

}  // namespace squall

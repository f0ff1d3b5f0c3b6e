#include "learn/metrics/breakdown.h"

#include "base/text.h"

namespace squall {
namespace {

template <typename T>
using Field = std::pair<const char*, T Breakdown::*>;

constexpr std::array<Field<double>, 6> kPhases = {{{"sampling", &Breakdown::sampling},
                                                   {"fetching", &Breakdown::fetching},
                                                   {"forward", &Breakdown::forward},
                                                   {"backward", &Breakdown::backward},
                                                   {"update", &Breakdown::update},
                                                   {"waiting", &Breakdown::waiting}}};
constexpr std::array<Field<int64_t>, 5> kCounts = {{{"steps", &Breakdown::steps},
                                                    {"bytes_sent", &Breakdown::bytes_sent},
                                                    {"rounds", &Breakdown::rounds},
                                                    {"remote_inputs", &Breakdown::remote_inputs},
                                                    {"cache_hits", &Breakdown::cache_hits}}};

}  // namespace

Breakdown& Breakdown::operator+=(const Breakdown& other) {
  for (const auto& [name, field] : kPhases) this->*field += other.*field;
  for (const auto& [name, field] : kCounts) this->*field += other.*field;
  return *this;
}

Json Breakdown::to_json() const {
  Json json;
  for (const auto& [name, field] : kPhases) json[name] = this->*field;
  for (const auto& [name, field] : kCounts) json[name] = this->*field;
  return json;
}

std::string describe(std::span<const Breakdown> ranks) {
  Breakdown total;
  for (const Breakdown& rank : ranks) total += rank;
  std::vector<std::string> parts;
  for (const auto& [name, field] : kPhases)
    parts.push_back(fmt::format("{} {:.1f}", name, 1000 * total.*field / double(total.steps)));
  std::string text = join(parts, ", ") + " ms";
  if (total.bytes_sent > 0) {
    text += fmt::format("; {} sent in {} rounds", format_bytes(total.bytes_sent / total.steps),
                        total.rounds / total.steps);
  }
  if (total.remote_inputs > 0)
    text += fmt::format("; {}% cache hits", 100 * total.cache_hits / total.remote_inputs);
  return text;
}

void Laps::end(double Breakdown::* phase) {
  breakdown_.*phase += std::exchange(stopwatch_, {}).seconds();
  breakdown_.bytes_sent += group_.bytes_sent() - std::exchange(bytes_, group_.bytes_sent());
  breakdown_.rounds += group_.rounds() - std::exchange(rounds_, group_.rounds());
  waited_ = group_.seconds_waited();
}

void Laps::end_work(double Breakdown::* phase) {
  const double waited = group_.seconds_waited() - waited_;
  end(phase);
  breakdown_.*phase -= waited;
  breakdown_.waiting += waited;
}

}  // namespace squall

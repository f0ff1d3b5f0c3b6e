// A GPU's number means something only to processes that see the same GPUs. Slurm's cgroups show a
// job, or even a task, only its own and number them from 0, while a container that was started
// outside the job sees them all. So GPUs are known by the UUIDs that `nvidia-smi -L` prints:
//
//   GPU 0: NVIDIA A100-SXM4-40GB (UUID: GPU-5d5ba0d6-d33d-2b2c-524d-9e3d8d2b8a77)
//     MIG 3g.20gb     Device  0: (UUID: MIG-c7384736-a75d-5afc-978f-d2f1294409fd)
#include "cluster/launch/gpu_search.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <functional>

#include "base/error.h"
#include "base/text.h"
#include "cluster/hosts/scheduler.h"
#include "cluster/hosts/ticker.h"

namespace squall {
namespace {

using Names = std::vector<std::string>;

/// How nvidia-smi exits if the driver works, and shows this process no GPU.
constexpr int kNoDevicesFound = 6;

bool is_uuid(std::string_view gpu) { return gpu.starts_with("GPU-") || is_mig_slice(gpu); }

/// For each card, its UUID or, if it is divided, those of its slices.
std::vector<Names> read_cards(std::string_view listing) {
  std::vector<Names> cards;
  for (const std::string& line : split(listing, "\n")) {
    const Names parts = split(line, "(UUID:");
    const std::string uuid = split(parts.back(), ")").front();
    if (parts.size() != 2 || !is_uuid(uuid)) continue;
    if (!is_mig_slice(uuid) || cards.empty()) cards.emplace_back();
    std::erase_if(cards.back(), std::not_fn(is_mig_slice));
    cards.back().push_back(uuid);
  }
  return cards;
}

bool has_nvidia_smi() {
  return std::ranges::any_of(split(variable("PATH"), ":"), [](const std::string& folder) {
    return access((std::filesystem::path(folder) / "nvidia-smi").c_str(), X_OK) == 0;
  });
}

}  // namespace

Names pick_gpus(std::string_view listing, const std::optional<std::string>& chosen) {
  const std::vector<Names> cards = read_cards(listing);
  Names gpus;
  const auto add = [&](const Names& more) { gpus.insert(gpus.end(), more.begin(), more.end()); };
  if (!chosen) std::ranges::for_each(cards, add);
  for (const std::string& entry : split(chosen.value_or(""), ",")) {
    const int64_t index = parse_integer(entry).value_or(-1);
    // CUDA stops at the first entry that is no device, such as -1 or Slurm's NoDevFiles.
    if (index < 0 && !is_uuid(entry)) break;
    add(index >= 0 && index < std::ssize(cards) ? cards[index] : Names{entry});
  }
  return gpus;
}

GpuSearch::GpuSearch(double start_timeout) : patience_seconds_(start_timeout / 2) {
  if (const char* chosen = std::getenv(kVisibleGpus)) chosen_ = chosen;
  const Names known = pick_gpus("", chosen_);
  if ((chosen_ && std::ranges::all_of(known, is_uuid)) || !has_nvidia_smi()) {
    found_ = {known};
  } else {
    process_.emplace(ChildSetup{.command = {"nvidia-smi", "-L"}});
  }
}

const std::optional<FoundGpus>& GpuSearch::update(double seconds) {
  if (!process_) return found_;
  for (const Child::Output& output : process_->update()) printed_ += output.text;
  if (found_) return found_;
  waited_seconds_ += seconds;
  if (const std::optional<int> status = process_->status()) {
    const int code = exit_code_of(*status);
    found_ = {pick_gpus(code == 0 ? printed_ : "", chosen_)};
    if (code != 0 && code != kNoDevicesFound) {
      found_->trouble =
          fmt::format("nvidia-smi exited with {}: {}", code, split(trim(printed_), "\n").front());
    }
  } else if (waited_seconds_ > patience_seconds_) {
    // It is not waited for, because a process inside the driver may not end for a long time.
    process_->signal(SIGKILL);
    found_ = {pick_gpus("", chosen_),
              fmt::format("nvidia-smi gave no answer in {:g} s. Run nvidia-persistenced there, or "
                          "raise --start-timeout.",
                          patience_seconds_)};
  }
  return found_;
}

FoundGpus find_gpus(double start_timeout) {
  GpuSearch search(start_timeout);
  Ticker ticker;
  for (double seconds = 0;;) {
    if (const std::optional<FoundGpus>& found = search.update(seconds)) return *found;
    std::vector<int> descriptors;
    search.process()->add_descriptors(descriptors);
    seconds = ticker.tick(descriptors);
  }
}

std::string shell_to_name_gpus(double start_timeout) {
  // A Slurm job that has no such variable gets what the host shows it, which may be nothing. If
  // nvidia-smi fails, no GPU is passed on, since a number might name another job's.
  return fmt::format(
      R"sh(if [ -n "${{{0}-$SLURM_JOB_ID}}" ] && command -v nvidia-smi >/dev/null; then )sh"
      R"sh(listing=$(timeout -s KILL {2:g} nvidia-smi -L 2>&1) || [ $? = {1} ] || {{ {0}=; )sh"
      R"sh(echo "warning: no GPU is passed on, because nvidia-smi failed:" )sh"
      R"sh("${{listing:-no answer in {2:g} s}}" >&2; }}; )sh"
      R"sh({0}=$(for gpu in $(echo "${{{0}-all}}" | tr , ' '); do case $gpu in )sh"
      R"sh(all) gpu='[0-9]*';; *[!0-9]*) echo "$gpu"; continue;; esac; )sh"
      R"sh(echo "$listing" | sed -n "s/^GPU $gpu:.*(UUID: \(.*\)).*/\1/p"; )sh"
      R"sh(done | paste -sd, -); fi;)sh",
      kVisibleGpus, kNoDevicesFound, start_timeout / 2);
}

}  // namespace squall

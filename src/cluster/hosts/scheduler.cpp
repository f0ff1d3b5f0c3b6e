// Finds this process's place in a job that srun, mpirun or torchrun started. The tasks must meet
// before they can exchange anything, so each hashes the variables that identify the job into the
// same token, and derives from the token the same short list of ports at which to look for task 0.
#include "cluster/hosts/scheduler.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/error.h"
#include "base/random.h"
#include "base/text.h"
#include "cluster/hosts/hostlist.h"
#include "cluster/hosts/network.h"

namespace squall {
namespace {

int64_t number(const char* name) { return parse_integer(variable(name)).value_or(-1); }

/// Whether srun started this process. Slurm also has steps of its own, such as salloc's shell,
/// which it numbers from the top of the 32-bit range. Those do not count.
bool in_srun_step() { return number("SLURM_STEP_ID") >= 0 && number("SLURM_STEP_ID") < 0xfffffff0; }

/// Returns the host of rank 0, or an empty string. mpirun gives that to PMIx and not to the
/// environment. The library is loaded at run time, so the two structures of the PMIx standard's ABI
/// are declared here.
std::string ask_pmix_for_first_host() {
  struct Process {
    std::array<char, 256> job;
    uint32_t rank;
  };
  struct Value {
    uint16_t type;
    const char* text;
  };
  constexpr uint16_t kText = 3;
  void* library = dlopen("libpmix.so.2", RTLD_NOW | RTLD_GLOBAL);
  if (library == nullptr) return "";
  const auto start =
      reinterpret_cast<int (*)(Process*, void*, size_t)>(dlsym(library, "PMIx_Init"));
  const auto get = reinterpret_cast<int (*)(Process*, const char*, void*, size_t, Value**)>(
      dlsym(library, "PMIx_Get"));
  const auto finish = reinterpret_cast<int (*)(void*, size_t)>(dlsym(library, "PMIx_Finalize"));
  Process process{};
  if (start == nullptr || get == nullptr || finish == nullptr || start(&process, nullptr, 0) != 0)
    return "";
  process.rank = 0;
  Value* value = nullptr;
  const bool found = get(&process, "pmix.hname", nullptr, 0, &value) == 0 && value->type == kText;
  std::string host = found ? value->text : "";
  finish(nullptr, 0);
  return host;
}

std::string first_mpi_host() {
  if (number("OMPI_COMM_WORLD_LOCAL_SIZE") == number("OMPI_COMM_WORLD_SIZE")) return kLoopback;
  // The answer is kept, because PMIx cannot be started a second time.
  static const std::string host =
      variable("MASTER_ADDR").empty() ? ask_pmix_for_first_host() : variable("MASTER_ADDR");
  if (host.empty()) {
    reject(
        "libpmix.so.2 cannot say where rank 0 runs. Name its host with mpirun -x "
        "MASTER_ADDR=HOST.");
  }
  return host;
}

std::optional<TaskPlace> place(const char* index, const char* count, std::string first_host,
                               std::initializer_list<const char*> identity) {
  if (number(index) < 0 || number(index) >= number(count)) {
    reject("{} is {}, and must be a number below {}, which is {}", index, quote(variable(index)),
           count, number(count));
  }
  Key key(0);
  for (const char* name : identity) key = key.with(variable(name));
  return TaskPlace{static_cast<int>(number(index)), static_cast<int>(number(count)),
                   std::move(first_host), fmt::format("{:016x}", key.bits(0))};
}

}  // namespace

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

std::vector<int> TaskPlace::ports() const {
  // These ports lie below the range from which Linux picks ports for outgoing connections, so none
  // of those can be in the way.
  std::vector<int> ports(8);
  for (size_t i = 0; i < ports.size(); ++i)
    ports[i] = 20000 + static_cast<int>(Key(0).with(token).below(9000, i));
  return ports;
}

std::optional<TaskPlace> read_task_place() {
  // Starters nest: torchrun may run under srun, and mpirun under sbatch. The process then sees the
  // variables of both, so the inner starter is checked first.
  if (number("WORLD_SIZE") > 1 && !variable("MASTER_ADDR").empty() && !variable("RANK").empty()) {
    const bool here = number("LOCAL_WORLD_SIZE") == number("WORLD_SIZE");
    return place(
        "RANK", "WORLD_SIZE", here ? kLoopback : variable("MASTER_ADDR"),
        {"MASTER_PORT", "TORCHELASTIC_RUN_ID", "TORCHELASTIC_RESTART_COUNT", "SLURM_JOB_ID"});
  }
  if (number("OMPI_COMM_WORLD_SIZE") > 1) {
    return place("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", first_mpi_host(),
                 {"PMIX_NAMESPACE", "OMPI_MCA_orte_precondition_transports"});
  }
  if (in_srun_step() && number("SLURM_STEP_NUM_TASKS") > 1) {
    const std::vector<std::string> hosts = expand_hostlist(variable("SLURM_STEP_NODELIST"));
    return place("SLURM_PROCID", "SLURM_STEP_NUM_TASKS",
                 hosts.size() == 1 ? kLoopback : hosts.front(),
                 {"SLURM_CLUSTER_NAME", "SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_RESTART_COUNT"});
  }
  return std::nullopt;
}

std::optional<Allocation> read_allocation() {
  const bool already_started =
      in_srun_step() || number("OMPI_COMM_WORLD_SIZE") > 0 || number("LOCAL_WORLD_SIZE") > 0;
  if (variable("SLURM_JOB_NODELIST").empty() || already_started) return std::nullopt;
  Allocation allocation{expand_hostlist(variable("SLURM_JOB_NODELIST"))};
  const std::vector<int> tasks = expand_counts(variable("SLURM_TASKS_PER_NODE"));
  // If the user asked for no number of tasks, Slurm may report one for each core, which must not be
  // taken for the number of ranks.
  const bool asked = number("SLURM_NTASKS") > 0 || number("SLURM_NTASKS_PER_NODE") > 0;
  if (asked && !tasks.empty()) allocation.tasks_per_host = std::ranges::min(tasks);
  return allocation;
}

}  // namespace squall

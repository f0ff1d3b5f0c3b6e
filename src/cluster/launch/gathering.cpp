// Task 0 listens on one of the ports that all tasks derive from the job's secret, and the others
// try those ports until one proves that it has that secret. Each task describes its host, and task
// 0 sends the whole list back to all. Every task then runs the same placement on the same list, so
// they agree on the ranks without a further exchange.
#include "cluster/launch/gathering.h"

#include <cstdlib>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "cluster/hosts/roll_call.h"
#include "cluster/hosts/secret.h"
#include "cluster/launch/cluster.h"
#include "cluster/launch/devices.h"
#include "cluster/launch/gpu_search.h"

namespace squall {
namespace {

/// Returns what this task tells the others about itself. `address` is this task's end of a
/// connection with task 0.
Json introduce(const TaskPlace& task, const FoundGpus& found, const std::string& address) {
  const Interface interface =
      find_interface(split(variable("GLOO_SOCKET_IFNAME"), ",").front(), address);
  // The hosts that `squall launch` simulates share one host name, so GROUP_RANK is appended to tell
  // them apart.
  return {{"index", task.index},
          {"version", SQUALL_VERSION},
          {"host", host_name() + "/" + variable("GROUP_RANK")},
          {"machine", host_name()},
          {"cores", usable_cores()},
          {"gpus", found.gpus},
          {"trouble", found.trouble},
          {"interface", interface.name},
          {"address", interface.address}};
}

RankPlace find_place(const TaskPlace& task, const Json& all) {
  std::vector<AgentInfo> infos;
  for (const Json& one : all.at("tasks")) {
    infos.push_back({one.at("host"), one.at("machine"), one.at("cores"), one.at("gpus"),
                     one.at("interface"), one.at("address")});
    if (const std::string trouble = one.value("trouble", ""); !trouble.empty())
      log_warning("on {}, {}", infos.back().machine, trouble);
    if (one.at("version") == SQUALL_VERSION) continue;
    reject("{} has Squall {}, and {} has {}. Install the same everywhere.", infos.back().machine,
           one.at("version").get<std::string>(), host_name(), SQUALL_VERSION);
  }
  const std::vector<RankPlace> places = place_ranks(infos, std::nullopt);
  if (const std::string why = why_no_nccl(infos, places); !why.empty()) log_info("note: {}", why);
  RankPlace place = *std::ranges::find(places, task.index, &RankPlace::agent);
  place.port = all.at("port");
  place.secret = all.at("secret");
  return place;
}

std::map<int, Caller> hear_tasks(const TaskPlace& task, const Keyring& keyring, int seconds) {
  if (task.count == 1) return {};
  const Cluster cluster{.kind = Cluster::Kind::kTasks, .task = task};
  std::map<int, Caller> callers =
      hear_callers(listen_on(cluster.own_address(), task.ports()), keyring, task.count, seconds);
  if (const std::string absent = list_absent(callers, task.count); !absent.empty()) {
    fail(
        "rank {} did not come within {} s. Every rank must call squall.init() or open the graph. "
        "{}",
        absent, seconds, kAdviceForTasks);
  }
  return callers;
}

Gathering lead(const TaskPlace& task, const FoundGpus& found, int seconds) {
  Keyring keyring;
  keyring.add(task.secret);
  std::map<int, Caller> callers = hear_tasks(task, keyring, seconds);
  Json tasks = Json::array();
  tasks.push_back(introduce(
      task, found,
      callers.empty() ? kLoopback : local_address(callers.begin()->second.channel.socket())));
  for (const auto& [index, caller] : callers) tasks.push_back(caller.hello);
  const std::string address = tasks[0].at("address");
  Listener store = task.count > 1 ? listen_on(address) : Listener();
  const Json all = {{"tasks", tasks},
                    {"store_port", store.port},
                    {"port", listen_on(address).port},
                    {"secret", draw_secret()}};
  for (auto& [index, caller] : callers) {
    caller.channel.send(all);
    caller.channel.flush(seconds);
  }
  return {find_place(task, all), store.port, std::move(store.socket)};
}

Gathering follow(const TaskPlace& task, const FoundGpus& found, int seconds) {
  const std::string address = address_of_listener(task.first_host);
  if (auto channel = call({address, task.ports(), task.secret, double(seconds)}).channel) {
    channel->send(introduce(task, found, local_address(channel->socket())));
    if (const std::optional<Json> all = channel->await(seconds))
      return {find_place(task, *all), all->at("store_port"), Descriptor()};
  }
  fail(
      "the ranks did not meet at {} port {} within {} s. Every rank must call squall.init() or "
      "open the graph. {}",
      address, task.ports().front(), seconds, kAdviceForTasks);
}

}  // namespace

Gathering gather_tasks(int seconds) {
  const TaskPlace task = read_task_place().value_or(TaskPlace());
  start_logging(task.index == 0 ? LogLevel::kInfo : LogLevel::kError);
  Gathering gathering = (task.index == 0 ? lead : follow)(task, find_gpus(seconds), seconds);
  const std::string& gpu = gathering.place.only_gpu;
  if (!gpu.empty()) setenv(kVisibleGpus, gpu.c_str(), /*replace=*/1);
  return gathering;
}

}  // namespace squall

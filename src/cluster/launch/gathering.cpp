// Task 0 listens on one of the ports that all tasks derive from the job's token, and the others try
// those ports until one answers with that token. Each task describes its host, and task 0 sends the
// whole list back to all. Every task then runs the same placement on the same list, so they agree
// on the ranks without a further exchange.
#include "cluster/launch/gathering.h"

#include <list>
#include <thread>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "cluster/hosts/network.h"
#include "cluster/launch/channel.h"
#include "cluster/launch/cluster.h"
#include "cluster/launch/devices.h"

namespace squall {
namespace {

/// Returns what this task tells the others about itself. `address` is this task's end of a
/// connection with task 0.
Json introduce(const TaskPlace& task, const std::string& address) {
  const Interface interface =
      find_interface(split(variable("GLOO_SOCKET_IFNAME"), ",").front(), address);
  // The hosts that `squall launch` simulates share one host name, so GROUP_RANK is appended to tell
  // them apart.
  return {{"index", task.index},
          {"version", SQUALL_VERSION},
          {"host", host_name() + "/" + variable("GROUP_RANK")},
          {"machine", host_name()},
          {"cores", usable_cores()},
          {"gpus", visible_gpus()},
          {"interface", interface.name},
          {"address", interface.address}};
}

RankPlace find_place(const TaskPlace& task, const Json& all) {
  std::vector<AgentInfo> infos;
  for (const Json& one : all.at("tasks")) {
    infos.push_back({one.at("host"), one.at("machine"), one.at("cores"), one.at("gpus"),
                     one.at("interface"), one.at("address")});
    if (one.at("version") == SQUALL_VERSION) continue;
    reject("{} has Squall {}, and {} has {}. Install the same everywhere.", infos.back().machine,
           one.at("version").get<std::string>(), host_name(), SQUALL_VERSION);
  }
  const std::vector<RankPlace> places = place_ranks(infos, std::nullopt);
  RankPlace place = *std::ranges::find(places, task.index, &RankPlace::agent);
  place.port = all.at("port");
  place.token = task.token;
  return place;
}

/// Waits for every other task to introduce itself, and records it in `tasks`. Returns the address
/// at which they reached this task.
std::string hear_callers(const TaskPlace& task, int seconds, std::list<Channel>& callers,
                         Json& tasks) {
  const Cluster cluster{.kind = Cluster::Kind::kTasks, .task = task};
  const Listener listener = listen_on(cluster.own_address(), task.ports());
  std::string address = kLoopback;
  Ticker ticker;
  for (double waited = 0; waited < seconds;) {
    std::vector<int> descriptors = {listener.socket.get()};
    for (const Channel& caller : callers) descriptors.push_back(caller.descriptor());
    waited += ticker.tick(descriptors);
    for (Descriptor& socket : accept_all(listener))
      callers.emplace_back(std::move(socket), task.token);
    for (Channel& caller : callers) {
      for (const Json& hello : caller.receive()) {
        const int index = hello.value("index", 0);
        if (index > 0 && index < task.count) tasks[index] = hello;
        address = local_address(caller.socket());
      }
    }
    if (std::count(tasks.begin(), tasks.end(), Json()) == 1) return address;
  }
  Words absent;
  for (int i = 1; i < task.count; ++i) {
    if (tasks[i].is_null()) absent.push_back(std::to_string(i));
  }
  fail("rank {} did not come within {} s. Every rank must call squall.init() or open the graph.",
       join(absent, ", "), seconds);
}

Gathering lead(const TaskPlace& task, int seconds) {
  Json tasks = std::vector<Json>(task.count);
  std::list<Channel> callers;
  tasks[0] =
      introduce(task, task.count > 1 ? hear_callers(task, seconds, callers, tasks) : kLoopback);
  const std::string address = tasks[0].at("address");
  Listener store = task.count > 1 ? listen_on(address) : Listener();
  const Json all = {
      {"tasks", tasks}, {"store_port", store.port}, {"port", listen_on(address).port}};
  for (Channel& caller : callers) caller.send(all);
  return {find_place(task, all), store.port, std::move(store.socket)};
}

/// Introduces this task, and returns task 0's reply. Returns nothing if there is no reply, as when
/// the other side is not this job's task 0.
std::optional<Json> call(const TaskPlace& task, Descriptor socket, double seconds) {
  constexpr double kSecondsForToken = 3;
  const Json hello = introduce(task, local_address(socket));
  Channel channel(std::move(socket), task.token);
  channel.send(hello);
  Ticker ticker;
  for (double waited = 0;
       channel.open() && waited < (channel.is_trusted() ? seconds : kSecondsForToken);) {
    waited += ticker.tick({channel.descriptor()});
    if (const std::vector<Json> heard = channel.receive(); !heard.empty()) return heard.front();
  }
  return std::nullopt;
}

Gathering follow(const TaskPlace& task, int seconds) {
  const std::string address = address_of_listener(task.first_host);
  for (const Stopwatch stopwatch; stopwatch.seconds() < seconds;) {
    for (const int port : task.ports()) {
      Descriptor socket = connect_to(address, port, std::min(seconds, 10));
      if (!socket) continue;
      if (const auto all = call(task, std::move(socket), seconds - stopwatch.seconds()))
        return {find_place(task, *all), all->at("store_port"), Descriptor()};
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  fail(
      "the ranks did not meet at {} port {} within {} s. Every rank must call squall.init() or "
      "open the graph, and any container must use the host's network.",
      address, task.ports().front(), seconds);
}

}  // namespace

Gathering gather_tasks(int seconds) {
  const TaskPlace task = read_task_place().value_or(TaskPlace());
  start_logging(task.index == 0 ? LogLevel::kInfo : LogLevel::kError);
  return (task.index == 0 ? lead : follow)(task, seconds);
}

}  // namespace squall

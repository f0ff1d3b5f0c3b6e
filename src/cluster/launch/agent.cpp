// The agent is one polling loop on one thread. On each tick it obeys the launcher's messages,
// forwards its ranks' output and exits, and sends a heartbeat if one is due. It reports failures
// and leaves the decision to the launcher. The loop ends when the launcher says goodbye or the
// connection closes, and any rank that still runs is then killed.
#include "cluster/launch/agent.h"

#include <fmt/ranges.h>

#include <deque>
#include <thread>

#include "base/error.h"
#include "base/signals.h"
#include "base/stopwatch.h"
#include "base/text.h"
#include "cluster/hosts/network.h"
#include "cluster/launch/channel.h"
#include "cluster/launch/child.h"
#include "cluster/launch/devices.h"
#include "cluster/launch/failure.h"

namespace squall {
namespace {

constexpr double kSecondsBetweenBeats = 1;
constexpr double kSecondsStopped = 15;

class Agent {
 public:
  Agent(Descriptor socket, const AgentSetup& setup, const Json& hello)
      : channel_(std::move(socket), setup.token) {
    channel_.send(hello);
  }

  /// Serves the launcher, and returns the agent's exit status. Returns nothing if the other side
  /// turns out not to be this job's launcher.
  std::optional<int> run() {
    Stopwatch since_beat;
    Ticker ticker;
    for (double waited = 0; channel_.open() && !status_ && (welcomed_ || waited < 3);) {
      std::vector<int> descriptors = {channel_.descriptor()};
      for (const Rank& rank : ranks_) rank.process.add_descriptors(descriptors);
      const double seconds = ticker.tick(descriptors);
      waited += seconds;
      for (const Json& message : channel_.receive()) obey(message);
      for (Rank& rank : ranks_) watch(rank, seconds);
      if (const int number = take_signal()) channel_.send({{"type", "signal"}, {"number", number}});
      if (welcomed_ && since_beat.seconds() > kSecondsBetweenBeats) {
        channel_.send({{"type", "beat"}});
        since_beat = {};
      }
    }
    ranks_.clear();
    return welcomed_ ? std::optional(status_.value_or(1)) : status_;
  }

 private:
  struct Rank {
    Rank(std::string name, int number, const ChildSetup& setup)
        : name(std::move(name)), number(number), process(setup) {}
    std::string name;
    int number;
    Child process;
    double seconds_stopped = 0;
  };

  void report(const Failure& failure) {
    channel_.send({{"type", "failure"},
                   {"kind", failure.kind},
                   {"message", failure.message},
                   {"status", failure.exit_status}});
  }

  void obey(const Json& message) {
    const std::string type = message.at("type");
    try {
      if (type == "welcome") prepare(message);
      if (type == "listen")
        channel_.send(
            {{"type", "port"}, {"port", listener_.emplace(listen_on(interface_.address)).port}});
      if (type == "start") start(message);
      if (type == "bye") status_ = message.at("status").get<int>();
      if (type != "signal") return;
      for (const Rank& rank : ranks_) rank.process.signal(message.at("number"));
    } catch (const std::exception&) {
      Failure failure = describe_failure(std::current_exception());
      failure.message = name_ + ": " + failure.message;
      report(failure);
    }
  }

  void prepare(const Json& message) {
    welcomed_ = true;
    note_signals();
    name_ = message.at("name");
    const std::string folder = message.at("folder");
    std::error_code error;
    std::filesystem::current_path(folder, error);
    if (error) {
      reject(
          "the working folder {} cannot be entered: {}. Give a --workspace that every host and "
          "container has.",
          quote(folder), error.message());
    }
    // The agent sets the user's variables for itself too, because they may choose the GPUs that it
    // is about to list, or the PATH on which it finds the program.
    for (const std::string pair : message.at("variables")) {
      setenv(pair.substr(0, pair.find('=')).c_str(), pair.substr(pair.find('=') + 1).c_str(), 1);
    }
    interface_ = find_interface(message.at("interface"), local_address(channel_.socket()));
    channel_.send({{"type", "ready"},
                   {"interface", interface_.name},
                   {"address", interface_.address},
                   {"gpus", visible_gpus()}});
  }

  void start(const Json& message) {
    const bool ours = message.at("ours");
    // A program other than Squall binds the port itself, so the listener that reserved it is
    // closed.
    if (!ours) listener_.reset();
    for (const Json& rank : message.at("ranks")) {
      ChildSetup setup{rank.at("command"), rank.at("variables"), ours};
      if (ours) setup.command.insert(setup.command.begin(), own_program());
      if (listener_) setup.listener = listener_->socket.get();
      ranks_.emplace_back(fmt::format("rank {} on {}", rank.at("rank").get<int>(), name_),
                          rank.at("rank"), setup);
      listener_.reset();
    }
  }

  void watch(Rank& rank, double seconds) {
    if (rank.process.status()) return;
    for (const auto& [is_error, text] : rank.process.update()) {
      channel_.send(
          {{"type", "output"}, {"rank", rank.number}, {"is_error", is_error}, {"text", text}});
    }
    rank.seconds_stopped = rank.process.stopped() ? rank.seconds_stopped + seconds : 0;
    if (rank.seconds_stopped > kSecondsStopped) {
      report({Failure::Kind::kKilled,
              fmt::format("{} has been stopped for {} s", rank.name, kSecondsStopped)});
    }
    const std::optional<int> status = rank.process.status();
    if (!status) return;
    if (*status != 0) report(read_failure(rank.name, *status, rank.process.report()));
    channel_.send({{"type", "done"}});
  }

  Channel channel_;
  bool welcomed_ = false;
  std::optional<int> status_;
  std::string name_;
  Interface interface_;
  std::optional<Listener> listener_;
  std::deque<Rank> ranks_;
};

}  // namespace

std::vector<std::string> AgentSetup::arguments_without_index() const {
  return {kAgentCommand, launcher_host, fmt::to_string(fmt::join(ports, ",")), token,
          std::to_string(patience_seconds)};
}

AgentSetup AgentSetup::parse(const std::vector<std::string>& arguments) {
  ensure(arguments.size() == 6, "an agent is started by its launcher");
  AgentSetup setup{
      arguments[1], {}, arguments[3], std::stoi(arguments[4]), std::stoi(arguments[5])};
  for (const std::string& port : split(arguments[2], ",")) setup.ports.push_back(std::stoi(port));
  return setup;
}

int run_agent(const AgentSetup& setup) {
  const Json hello = {{"type", "hello"},
                      {"index", setup.index},
                      {"version", SQUALL_VERSION},
                      {"host", host_name()},
                      {"cores", usable_cores()}};
  const std::string address = address_of_listener(setup.launcher_host);
  std::string reason;
  for (const Stopwatch stopwatch;; std::this_thread::sleep_for(std::chrono::milliseconds(100))) {
    for (const int port : setup.ports) {
      Descriptor socket = connect_to(address, port, 10);
      reason = socket ? "another program answers" : system_message();
      if (!socket) continue;
      if (const auto status = Agent(std::move(socket), setup, hello).run()) return *status;
    }
    if (stopwatch.seconds() >= setup.patience_seconds) break;
  }
  fail(
      "{} cannot reach the launcher at {} port {}: {}. Check the firewall, and that any container "
      "uses the host's network.",
      host_name(), address, setup.ports.front(), reason);
}

}  // namespace squall

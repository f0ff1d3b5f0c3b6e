#include "cluster/comm/transport.h"

#include <ATen/ops/from_blob.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sched.h>

#include <chrono>
#include <filesystem>
#include <iostream>
#include <torch/csrc/distributed/c10d/PrefixStore.hpp>
#include <torch/csrc/distributed/c10d/ProcessGroupGloo.hpp>
#include <torch/csrc/distributed/c10d/TCPStore.hpp>

#include "base/error.h"

namespace squall {
namespace {

// The deadline is long because a live rank may be slow, as when it writes a large checkpoint. It is
// the launcher that notices a dead rank.
constexpr std::chrono::hours kTransferDeadline{6};

template <typename T>
std::vector<at::Tensor> as_tensors(std::span<T> values, at::ScalarType type) {
  return {at::from_blob(values.data(), {std::ssize(values)}, type)};
}

/// Runs `action`, and reports what c10d throws as the loss of `peer`.
template <typename Action>
void talk_to(std::string_view peer, const Action& action) {
  try {
    action();
  } catch (const std::exception& error) {
    const std::string_view reason = error.what();
    throw PeerError(
        fmt::format("lost contact with {}: {}", peer, reason.substr(0, reason.find('\n'))));
  }
}

/// Silences std::cout while it lives. Gloo announces each connection there, which would mix with
/// the results that a job prints.
class QuietOutput {
 public:
  QuietOutput() { std::cout.setstate(std::ios::failbit); }
  ~QuietOutput() { std::cout.clear(); }
};

/// Threads that start while this object lives do not preempt others when they wake. That matters
/// for Gloo's socket thread, which spins while another thread holds a connection's lock. If it took
/// the core from that very thread, it would spin for a whole time slice.
class PoliteThreads {
 public:
  PoliteThreads() { switch_policy(SCHED_OTHER, SCHED_BATCH); }
  ~PoliteThreads() { switch_policy(SCHED_BATCH, SCHED_OTHER); }

 private:
  static void switch_policy(int from, int to) {
    const sched_param no_priority{};
    if (sched_getscheduler(0) == from) sched_setscheduler(0, to, &no_priority);
  }
};

/// A link between two hosts can fail while both still reach the launcher, which then notices
/// nothing. Gloo gives no access to its sockets, so every TCP socket of the process is told to give
/// up on a peer whose kernel has stopped answering.
void give_up_on_dead_links() {
  constexpr int kYes = 1, kSecondsBetweenProbes = 5, kSilentMilliseconds = 20000;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    const int socket = std::stoi(entry.path().filename());
    if (setsockopt(socket, IPPROTO_TCP, TCP_USER_TIMEOUT, &kSilentMilliseconds, sizeof(int)) != 0)
      continue;
    setsockopt(socket, IPPROTO_TCP, TCP_KEEPIDLE, &kSecondsBetweenProbes, sizeof(int));
    setsockopt(socket, IPPROTO_TCP, TCP_KEEPINTVL, &kSecondsBetweenProbes, sizeof(int));
    setsockopt(socket, SOL_SOCKET, SO_KEEPALIVE, &kYes, sizeof(int));
  }
}

}  // namespace

struct Rendezvous::State {
  Meeting meeting;
  c10::intrusive_ptr<c10d::Store> store;
};

Rendezvous::Rendezvous(const Meeting& meeting) : state_(std::make_unique<State>(meeting)) {
  c10d::TCPStoreOptions options;
  options.port = meeting.port;
  options.isServer = meeting.rank == 0;
  options.waitWorkers = false;
  options.timeout = std::chrono::seconds(meeting.seconds);
  if (options.isServer) options.masterListenFd = meeting.listener;
  talk_to("rank 0",
          [&] { state_->store = c10::make_intrusive<c10d::TCPStore>(meeting.address, options); });
}

Rendezvous::~Rendezvous() = default;

struct Transport::State {
  c10::intrusive_ptr<c10d::Backend> backend;
};

Transport::Transport(const Rendezvous& rendezvous, const std::string& name)
    : state_(std::make_unique<State>()) {
  const auto& [meeting, store] = *rendezvous.state_;
  const QuietOutput quiet;
  const PoliteThreads polite;
  talk_to("the other ranks", [&] {
    auto options = c10d::ProcessGroupGloo::Options::create(std::chrono::seconds(meeting.seconds));
    options->devices.push_back(
        c10d::ProcessGroupGloo::createDeviceForHostname(meeting.own_address));
    options->threads = 1;
    state_->backend = c10::make_intrusive<c10d::ProcessGroupGloo>(
        c10::make_intrusive<c10d::PrefixStore>(meeting.token + name, store), meeting.rank,
        meeting.world_size, options);
  });
  if (!meeting.own_address.starts_with("127.")) give_up_on_dead_links();
}

Transport::~Transport() = default;

void Transport::transfer(std::span<const std::span<std::byte>> outgoing,
                         std::span<const std::span<std::byte>> incoming) {
  c10d::Backend& backend = *state_->backend;
  std::vector<std::pair<int, c10::intrusive_ptr<c10d::Work>>> pending;
  for (int peer = 0; peer < backend.getSize(); ++peer) {
    talk_to(fmt::format("rank {}", peer), [&] {
      if (!incoming[peer].empty()) {
        auto tensors = as_tensors(incoming[peer], at::kByte);
        pending.emplace_back(peer, backend.recv(tensors, peer, 0));
      }
      if (!outgoing[peer].empty()) {
        auto tensors = as_tensors(outgoing[peer], at::kByte);
        pending.emplace_back(peer, backend.send(tensors, peer, 0));
      }
    });
  }
  for (const auto& [peer, work] : pending) {
    talk_to(fmt::format("rank {}", peer), [&] { work->wait(kTransferDeadline); });
  }
}

void Transport::sum(std::span<float> values) {
  auto tensors = as_tensors(values, at::kFloat);
  c10d::AllreduceOptions options;
  options.timeout = kTransferDeadline;
  talk_to("another rank", [&] { state_->backend->allreduce(tensors, options)->wait(); });
}

}  // namespace squall

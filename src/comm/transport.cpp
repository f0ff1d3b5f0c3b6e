#include "comm/transport.h"

#include <ATen/ops/from_blob.h>
#include <sched.h>

#include <chrono>
#include <iostream>
#include <torch/csrc/distributed/c10d/PrefixStore.hpp>
#include <torch/csrc/distributed/c10d/ProcessGroupGloo.hpp>
#include <torch/csrc/distributed/c10d/TCPStore.hpp>

#include "base/error.h"

namespace squall {
namespace {

constexpr std::chrono::minutes kMeetingDeadline{5};
// A live rank may be slow, as when it writes a large checkpoint. The launcher notices dead ones.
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

/// Gloo announces each connection on std::cout, where a job prints its results.
class QuietOutput {
 public:
  QuietOutput() { std::cout.setstate(std::ios::failbit); }
  ~QuietOutput() { std::cout.clear(); }
};

/// Gloo's socket thread spins while another thread holds a connection's lock. If waking up let it
/// take the core from that very thread, it would spin for a whole time slice. Threads that start
/// while this lives do not preempt others when they wake.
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
  options.timeout = kMeetingDeadline;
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
    auto options = c10d::ProcessGroupGloo::Options::create(kTransferDeadline);
    options->devices.push_back(c10d::ProcessGroupGloo::createDeviceForHostname(meeting.address));
    options->threads = 1;
    state_->backend = c10::make_intrusive<c10d::ProcessGroupGloo>(
        c10::make_intrusive<c10d::PrefixStore>(name, store), meeting.rank, meeting.world_size,
        options);
  });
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
    talk_to(fmt::format("rank {}", peer), [&] { work->wait(); });
  }
}

void Transport::sum(std::span<float> values) {
  auto tensors = as_tensors(values, at::kFloat);
  talk_to("another rank", [&] { state_->backend->allreduce(tensors)->wait(); });
}

}  // namespace squall

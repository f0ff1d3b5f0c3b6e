#include "simulated_links.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <chrono>
#include <deque>
#include <thread>
#include <utility>

#include "base/error.h"
#include "base/text.h"

namespace squall::simulation {
namespace {

/// A file, because the hosts of the test bed share /tmp and not their abstract sockets.
struct Address {
  sockaddr_un name{AF_UNIX};

  Address(const std::string& ring, int rank) {
    fmt::format_to_n(name.sun_path, sizeof name.sun_path - 1, "/tmp/{}-{}", ring, rank);
  }
  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&name); }
};

int new_socket() { return socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0); }

bool wait_for_any(std::span<pollfd> sockets, int milliseconds) {
  int ready = 0;
  do {
    ready = poll(sockets.data(), sockets.size(), milliseconds);
  } while (ready < 0 && errno == EINTR);
  return ready > 0;
}

/// Opens every trade between two ranks, even if they have nothing for each other.
struct Header {
  Links::Operation operation;
  int64_t sent_bytes, expected_bytes;
};

/// What is left to move between this rank and one other, in one direction.
struct Flow {
  std::span<std::byte> header, parcel;

  std::span<std::byte>& next() { return header.empty() ? parcel : header; }

  /// Takes the result of `send` or `recv`. Returns false if the other rank is gone.
  bool advance(ssize_t bytes) {
    if (bytes > 0) next() = next().subspan(bytes);
    return bytes > 0 || (bytes < 0 && (errno == EAGAIN || errno == EINTR));
  }
};

/// This rank's trade with one other.
class Trade {
 public:
  Trade(Links::Operation operation, std::span<std::byte> out, std::span<std::byte> in)
      : ours_{operation, std::ssize(out), std::ssize(in)},
        out_{std::as_writable_bytes(std::span(&ours_, 1)), out},
        in_{std::as_writable_bytes(std::span(&theirs_, 1)), in} {}
  Trade(const Trade&) = delete;

  short awaited_events() {
    return (out_.next().empty() ? 0 : POLLOUT) | (in_.next().empty() ? 0 : POLLIN);
  }

  /// Moves what it can without waiting. Returns what is wrong with the other rank, if anything is.
  std::string advance(int socket) {
    const auto out = out_.next(), in = in_.next();
    const bool has_sent = out.empty() || out_.advance(send(socket, out.data(), out.size(),
                                                           MSG_DONTWAIT | MSG_NOSIGNAL));
    if (!in.empty() && !in_.advance(recv(socket, in.data(), in.size(), MSG_DONTWAIT)))
      return "is gone";
    const std::string difference = in_.header.empty() ? disagreement() : "";
    return difference.empty() && !has_sent ? "is gone" : difference;
  }

 private:
  std::string disagreement() const {
    if (theirs_.operation != ours_.operation) return "has a sum and an exchange in another order";
    if (theirs_.sent_bytes != ours_.expected_bytes)
      return fmt::format("sends {} bytes, and {} are expected", theirs_.sent_bytes,
                         ours_.expected_bytes);
    if (theirs_.expected_bytes != ours_.sent_bytes)
      return fmt::format("expects {} bytes, and {} are sent", theirs_.expected_bytes,
                         ours_.sent_bytes);
    return "";
  }

  Header ours_, theirs_{};
  Flow out_, in_;
};

}  // namespace

Links::Socket::Socket(Socket&& other) noexcept
    : descriptor_(std::exchange(other.descriptor_, -1)) {}

Links::Socket& Links::Socket::operator=(Socket&& other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  return *this;
}

Links::Socket::~Socket() {
  if (descriptor_ >= 0) close(descriptor_);
}

Links::Links(const backend::RingPlace& place, int silent_seconds)
    : place_(place), silent_seconds_(silent_seconds), sockets_(place.size) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(place.seconds);
  const auto require = [&](bool is_well) {
    if (!is_well) fail("simulated ring: the ranks did not connect in {} s", place.seconds);
  };
  const Socket door(new_socket());
  const Address own(place.id, place.rank);
  const auto remove = [](const Address* address) { unlink(address->name.sun_path); };
  const std::unique_ptr<const Address, decltype(remove)> file(&own);
  if (bind(door.get(), own.get(), sizeof(sockaddr_un)) != 0 ||
      listen(door.get(), place.size) != 0) {
    fail("simulated ring: rank {} cannot listen: {}", place.rank, system_message());
  }
  for (int rank = 0; rank < place.rank; ++rank) {
    const int link = (sockets_[rank] = Socket(new_socket())).get();
    while (connect(link, Address(place.id, rank).get(), sizeof(sockaddr_un)) != 0) {
      require(std::chrono::steady_clock::now() < deadline);
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    require(send(link, &place.rank, sizeof place.rank, MSG_NOSIGNAL) == sizeof place.rank);
  }
  for (int later = place.rank + 1; later < place.size; ++later) {
    pollfd knock{door.get(), POLLIN};
    require(wait_for_any({&knock, 1}, place.seconds * 1000));
    Socket link(accept4(door.get(), nullptr, nullptr, SOCK_CLOEXEC));
    int rank = 0;
    require(recv(link.get(), &rank, sizeof rank, MSG_WAITALL) == sizeof rank);
    sockets_.at(rank) = std::move(link);
  }
}

void Links::trade(Operation operation, const Parcels& outgoing, const Parcels& incoming) {
  ++trades_;
  std::deque<Trade> trades;
  for (int rank = 0; rank < place_.size; ++rank)
    trades.emplace_back(operation, outgoing[rank], incoming[rank]);
  for (;;) {
    std::vector<pollfd> awaited;
    std::string problem;
    int other = 0;
    for (int rank = 0; rank < place_.size && problem.empty(); ++rank) {
      if (rank == place_.rank) continue;
      problem = trades[rank].advance(sockets_[rank].get());
      const short events = trades[rank].awaited_events();
      if (events != 0) awaited.push_back({sockets_[rank].get(), events});
      if (events != 0 || !problem.empty()) other = rank;
    }
    if (problem.empty() && awaited.empty()) return;
    if (problem.empty() && wait_for_any(awaited, silent_seconds_ * 1000)) continue;
    cut();
    fail("simulated ring: in operation {} of rank {}, rank {} {}", trades_, place_.rank, other,
         problem.empty() ? fmt::format("is silent for {} s", silent_seconds_) : problem);
  }
}

bool Links::is_awaited() const {
  std::vector<pollfd> all;
  for (const Socket& socket : sockets_) all.push_back({socket.get(), POLLIN});
  return wait_for_any(all, 20);
}

void Links::cut() const {
  for (const Socket& socket : sockets_) {
    if (socket.get() >= 0) shutdown(socket.get(), SHUT_RDWR);
  }
}

}  // namespace squall::simulation

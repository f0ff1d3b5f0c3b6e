#include "cluster/launch/channel.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "cluster/hosts/network.h"

namespace squall {

Channel::Channel(Descriptor socket, const std::string& token)
    : socket_(std::move(socket)), expected_("squall " + token + "\n") {
  // The kernel ends the connection if what was sent goes unacknowledged for this long. A launcher
  // that is merely suspended still acknowledges.
  const int yes = 1, milliseconds = 12000;
  setsockopt(descriptor(), IPPROTO_TCP, TCP_NODELAY, &yes, sizeof yes);
  if (!is_loopback(local_address(socket_))) {
    setsockopt(descriptor(), IPPROTO_TCP, TCP_USER_TIMEOUT, &milliseconds, sizeof milliseconds);
  }
  write(expected_);
}

void Channel::write(std::string_view bytes) {
  // A failed write is not reported here. `receive` will find the connection closed, but only after
  // it has delivered the other side's last messages, which may say why.
  while (open() && !bytes.empty()) {
    const ssize_t sent = ::send(descriptor(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) return;
    bytes.remove_prefix(std::max<ssize_t>(sent, 0));
  }
}

void Channel::send(const Json& message) {
  std::string body;
  Json::to_msgpack(message, body);
  const auto length = static_cast<uint32_t>(body.size());
  write(std::string(reinterpret_cast<const char*>(&length), sizeof length) + body);
}

std::vector<Json> Channel::receive() {
  if (!open()) return {};
  std::array<char, 1 << 16> bytes;
  const ssize_t count = recv(descriptor(), bytes.data(), bytes.size(), MSG_DONTWAIT);
  if (count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR)) socket_ = Descriptor();
  if (count <= 0) return {};
  received_.append(bytes.data(), count);

  if (received_.size() < expected_.size()) return {};
  if (!received_.starts_with(expected_)) {
    socket_ = Descriptor();
    return {};
  }
  size_t at = std::exchange(expected_, "").size();
  std::vector<Json> messages;
  for (uint32_t length = 0; received_.size() - at >= sizeof length; at += sizeof length + length) {
    std::memcpy(&length, received_.data() + at, sizeof length);
    if (received_.size() - at - sizeof length < length) break;
    messages.push_back(Json::from_msgpack(received_.substr(at + sizeof length, length)));
  }
  received_.erase(0, at);
  return messages;
}

double Ticker::tick(const std::vector<int>& descriptors) {
  std::vector<pollfd> watched;
  for (const int descriptor : descriptors) watched.push_back({descriptor, POLLIN});
  poll(watched.data(), watched.size(), 50);
  return std::min(std::exchange(since_tick_, {}).seconds(), 0.5);
}

}  // namespace squall

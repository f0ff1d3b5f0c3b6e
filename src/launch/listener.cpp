#include "launch/listener.h"

#include <arpa/inet.h>

#include "base/error.h"

namespace squall {

Listener listen_on_loopback() {
  Descriptor listener(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {inet_addr(kLoopback)}};
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  if (!listener || bind(listener.get(), generic, size) != 0 ||
      listen(listener.get(), SOMAXCONN) != 0 || getsockname(listener.get(), generic, &size) != 0) {
    fail("cannot listen on {}: {}", kLoopback, system_message());
  }
  return {std::move(listener), ntohs(address.sin_port)};
}

}  // namespace squall

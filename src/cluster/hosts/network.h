// TCP over IPv4. Addresses are dotted text.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/files/files.h"

namespace squall {

inline constexpr const char* kLoopback = "127.0.0.1";

struct Listener {
  Descriptor socket;
  std::string address;
  int port = 0;
};

/// Listens on the first of the `ports` that is free. For 0, the kernel picks one.
Listener listen_on(const std::string& address, const std::vector<int>& ports = {0});

/// Opens a connection. If that fails or takes over `seconds`, the descriptor is empty and errno
/// says why.
Descriptor connect_to(const std::string& address, int port, double seconds);

std::string local_address(const Descriptor& socket);
std::optional<std::string> resolve(const std::string& host);
bool is_loopback(const std::string& address);
std::string host_name();

struct Interface {
  std::string name;
  std::string address;
};

/// Lists the network interfaces that are up and have an IPv4 address.
std::vector<Interface> interfaces();

/// Finds the interface with this `name` or, if `name` is empty, the interface that has `address`.
Interface find_interface(const std::string& name, const std::string& address);

/// Returns the address at which the `hosts` can reach this machine. It is loopback if they are all
/// this machine.
std::string address_towards(const std::vector<std::string>& hosts);

/// Returns the address of this machine that `own_name` resolves to, or else any other that it has.
/// Loopback is the last resort.
std::string outward_address(const std::string& own_name);

/// Returns the address at which to call a process that listens on `host` for the job's other hosts.
std::string address_of_listener(const std::string& host);

/// Accepts every connection that is waiting, without waiting for more.
std::vector<Descriptor> accept_all(const Listener& listener);

}  // namespace squall

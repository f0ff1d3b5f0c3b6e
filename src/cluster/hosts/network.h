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

/// Gives nothing, with errno set, if there is no answer in time.
Descriptor connect_to(const std::string& address, int port, double seconds);

std::string local_address(const Descriptor& socket);
std::optional<std::string> resolve(const std::string& host);
bool is_loopback(const std::string& address);
std::string host_name();

struct Interface {
  std::string name;
  std::string address;
};

/// Those that are up.
std::vector<Interface> interfaces();

/// The interface with this `name`, or without one, the interface that has `address`.
Interface find_interface(const std::string& name, const std::string& address);

/// This machine's address as those `hosts` would reach it. Loopback only if they are all here.
std::string address_towards(const std::vector<std::string>& hosts);

/// The address that this machine's name stands for, or else any, other than loopback.
std::string outward_address(const std::string& own_name);

/// Where to call a process that listens on `host` for all the others.
std::string address_of_listener(const std::string& host);

/// The callers that are waiting. It does not wait for more.
std::vector<Descriptor> accept_all(const Listener& listener);

}  // namespace squall

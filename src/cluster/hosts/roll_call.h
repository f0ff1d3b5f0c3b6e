// The start of a meeting, as its first member sees it.
#pragma once

#include <functional>

#include "cluster/hosts/channel.h"
#include "cluster/hosts/network.h"

namespace squall {

struct Caller {
  Channel channel;
  /// The first thing that it said.
  Json hello;
};

/// Waits until members 1 to `count` - 1 have called with a secret from the `keyring`, and have each
/// sent a message with their "index". Returns by index those who came in time. `answer` gets
/// each caller's first message as it arrives.
std::map<int, Caller> hear_callers(const Listener& listener, const Keyring& keyring, int count,
                                   double seconds,
                                   const std::function<void(Channel&, const Json&)>& answer = {});

/// The members who did not come, such as "1, 3".
std::string list_absent(const std::map<int, Caller>& callers, int count);

}  // namespace squall

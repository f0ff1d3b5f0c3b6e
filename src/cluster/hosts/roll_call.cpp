#include "cluster/hosts/roll_call.h"

#include <fmt/ranges.h>

#include <list>

#include "cluster/hosts/ticker.h"

namespace squall {

std::map<int, Caller> hear_callers(const Listener& listener, const Keyring& keyring, int count,
                                   double seconds,
                                   const std::function<void(Channel&, const Json&)>& answer) {
  std::map<int, Caller> callers;
  std::list<Channel> unknown;
  Ticker ticker;
  for (double waited = 0; std::ssize(callers) < count - 1 && waited < seconds;) {
    std::vector<int> descriptors = {listener.socket.get()};
    for (const Channel& channel : unknown) descriptors.push_back(channel.descriptor());
    waited += ticker.tick(descriptors);
    for (Descriptor& socket : accept_all(listener))
      unknown.emplace_back(std::move(socket), keyring);
    for (auto channel = unknown.begin(); channel != unknown.end();) {
      const std::optional<Json> hello = channel->await(0);
      if (hello && answer) answer(*channel, *hello);
      const bool settled = hello || !channel->open();
      if (const int index = hello ? hello->value("index", 0) : 0;
          hello && index > 0 && index < count)
        callers.insert_or_assign(index, Caller{std::move(*channel), *hello});
      channel = settled ? unknown.erase(channel) : std::next(channel);
    }
  }
  return callers;
}

std::string list_absent(const std::map<int, Caller>& callers, int count) {
  std::vector<int> absent;
  for (int index = 1; index < count; ++index) {
    if (!callers.contains(index)) absent.push_back(index);
  }
  return fmt::to_string(fmt::join(absent, ", "));
}

}  // namespace squall

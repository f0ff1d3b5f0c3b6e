// The connection between the launcher and an agent. Each side first sends the job's token, so a
// stranger is dropped before anything of its is parsed. Then come MessagePack objects, each after
// its length. agent.h lists them.
#pragma once

#include <string>
#include <vector>

#include "base/stopwatch.h"
#include "formats/files/files.h"
#include "formats/files/json.h"

namespace squall {

class Channel {
 public:
  Channel(Descriptor socket, const std::string& token);

  /// The socket's descriptor, which is negative once the connection has ended.
  int descriptor() const { return socket_.get(); }
  bool open() const { return static_cast<bool>(socket_); }
  const Descriptor& socket() const { return socket_; }
  /// Whether the other side has sent the job's token.
  bool is_trusted() const { return expected_.empty(); }

  void send(const Json& message);

  /// Returns the messages that have arrived, without waiting for more.
  std::vector<Json> receive();

 private:
  void write(std::string_view bytes);

  Descriptor socket_;
  /// The token that the other side must send first. It is emptied once that has arrived.
  std::string expected_;
  std::string received_;
};

/// Paces a loop that watches descriptors, and keeps its time.
class Ticker {
 public:
  /// Waits until one of the descriptors can be read, a signal comes, or 50 ms have passed. Negative
  /// descriptors are passed over. Returns the seconds since the previous tick, but at most half a
  /// second, so that time spent suspended hardly counts.
  double tick(const std::vector<int>& descriptors);

 private:
  Stopwatch since_tick_;
};

}  // namespace squall

// The connections of one rank of a simulated ring to the others. They are Unix sockets, whose
// files are removed once the ranks have connected. A rank's death is seen at once.
#pragma once

#include <span>
#include <vector>

#include "engine/device/backend.h"

namespace squall::simulation {

class Links {
 public:
  enum class Operation : int64_t { kSum, kExchange };
  /// Host memory for each rank. This rank's own is not used.
  using Parcels = std::vector<std::span<std::byte>>;

  /// Collective.
  Links(const backend::RingPlace& place, int silent_seconds);

  /// Collective. Throws if a rank is gone, is silent for too long, or does not expect what it gets.
  void trade(Operation operation, const Parcels& outgoing, const Parcels& incoming);
  /// Whether another rank has begun a trade, or is gone. Waits a moment for that.
  bool is_awaited() const;
  /// Makes every trade fail, here and on the other ranks. Any thread may call it.
  void cut() const;

 private:
  class Socket {
   public:
    explicit Socket(int descriptor = -1) : descriptor_(descriptor) {}
    Socket(Socket&& other) noexcept;
    Socket& operator=(Socket&& other) noexcept;
    ~Socket();
    int get() const { return descriptor_; }

   private:
    int descriptor_;
  };

  backend::RingPlace place_;
  int silent_seconds_;
  std::vector<Socket> sockets_;
  int64_t trades_ = 0;
};

}  // namespace squall::simulation

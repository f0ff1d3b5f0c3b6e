#pragma once

#include "engine/program/tape.h"

namespace squall {

/// How many rows of an exchange go to each rank, and come from it. Rows are in rank order.
struct Shares {
  std::vector<int64_t> sent, received;

  Shares reversed() const { return {received, sent}; }
};

/// Is asked each time that the exchange runs.
using SharesOf = std::function<Shares()>;

/// The other ranks' devices, as a program reaches them: through the device's ring or, without one,
/// through the host and the group. Whatever is added to a program here is collective when it runs.
class Peers {
 public:
  /// Both must outlive it, and it must outlive its programs.
  Peers(const Device& device, Group& group);

  int rank() const { return group_.rank(); }
  int size() const { return group_.size(); }
  /// What this rank has sent through the ring.
  int64_t ring_bytes() const { return ring_bytes_; }

  /// Waits for the device, and fails if another rank has stopped it from getting there.
  void wait(const backend::Mark& mark) const;

  void add_exchange(Program& program, Region from, Region to, int64_t row_bytes, SharesOf shares);
  /// The rows that arrive. Their gradients go back the same way.
  Value exchange(Tape& tape, const Value& rows, const Extent& received, const SharesOf& shares);
  /// `to` gets `from` of each rank among [first_rank, first_rank + ranks), one after another.
  void add_gathering(Program& program, Region from, Region to, int first_rank, int ranks);
  /// Replaces floats by their sum over all ranks.
  void add_summing(Program& program, Region values);

 private:
  using Parcels = std::vector<backend::Parcel>;
  void transfer(const Parcels& outgoing, const Parcels& incoming);

  const Device& device_;
  Group& group_;
  int64_t ring_bytes_ = 0;
};

}  // namespace squall

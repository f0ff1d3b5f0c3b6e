// How rows get from the rank that holds them to the ranks that ask for them, within a program.
// Either the host has made the route, or the device makes it from a sample that the host never saw.
#pragma once

#include "engine/fetch/route.h"
#include "engine/program/peers.h"
#include "engine/program/scanning.h"

namespace squall {

struct Delivery {
  /// The rows of this rank that are asked for, rank after rank. They may repeat.
  List wanted;
  /// If some are wanted only as sums: where each row that is sent starts in `wanted`.
  std::optional<List> starts;
  /// Unset in a world of one, where what is wanted is what arrives.
  SharesOf shares;
  /// Each place of this rank's request takes one of the rows that arrive.
  Wiring arrival;
};

/// Gives the rows that this rank asked for. `picks` has a row of `held` for each that is wanted,
/// or no items if `held` is just those. Gradients go back the same way, and are added up in the
/// order of the ranks.
Value deliver(Tape& tape, Peers& peers, const Delivery& delivery, const Value& held,
              const List& picks);

/// The delivery of one node type along the host's route. `wanted` is left for the caller to set.
Delivery feed_route(Program& program, Feeds& feeds, const Peers& peers, int type, bool has_bags,
                    const std::function<const Route&()>& route);

/// Routes among the GPUs of a host, made on the device. The host must know how many rows each
/// exchange moves, so it waits once, for the counts of all of them.
class DeviceRoutes {
 public:
  /// There will be at most `most` routes.
  DeviceRoutes(Program& program, Peers& peers, const Layout& layout, int64_t most);

  struct Found {
    /// For each slot, as `simt::FindHolders` gives them.
    List own, staged, asked, holders;
  };
  /// This takes no part in any route. Without `keeps_own`, a GPU also asks itself.
  Found find_holders(const List& slots, int64_t copied, bool keeps_own) const;

  /// Gives the number of the route.
  int ask(const Found& found);
  /// Follows the last `ask`.
  void count();
  /// Follows `count`. No more than `bound` rows are wanted of this rank.
  Delivery send_requests(int route, int64_t bound);

 private:
  struct Asked {
    List rows;
    Wiring arrival;
  };

  Program& program_;
  Peers& peers_;
  Layout layout_;
  int64_t stride_;
  Region starts_, all_starts_;
  /// The host's copy of `all_starts_`, during a run.
  std::shared_ptr<std::vector<int32_t>> known_ = std::make_shared<std::vector<int32_t>>();
  std::vector<Asked> asked_;
  std::vector<ScanPart<simt::Requests>> pending_;
};

}  // namespace squall

// A job is a struct that says what to do, and does it when each of its threads calls it. Jobs are
// grouped into families, and a family is one kernel. So one launch runs any number of jobs of a
// family side by side, such as the products of all the relations.
#pragma once

#include <tuple>
#include <type_traits>

#include "engine/simt/cells.h"
#include "engine/simt/draws.h"
#include "engine/simt/holders.h"
#include "engine/simt/indices.h"
#include "engine/simt/losses.h"
#include "engine/simt/numbering.h"
#include "engine/simt/products.h"
#include "engine/simt/ranking.h"
#include "engine/simt/scans.h"
#include "engine/simt/segments.h"
#include "engine/simt/sums.h"
#include "engine/simt/transposing.h"
#include "engine/simt/updates.h"

namespace squall::simt {

/// What one block of a launch does.
struct Assignment {
  /// The job's kind within its family, and its first byte in `Launch::jobs`.
  int32_t kind, offset;
  /// Which of the job's blocks this is, and how many the job has.
  int32_t block, blocks;
};

struct Launch {
  /// An index into `Families`.
  int family = 0;
  DeviceArray<const Assignment> blocks;
  DeviceArray<const std::byte> jobs;
};

/// In place of a family's shared memory: its threads never meet, or meet only within warps.
struct Alone {};
struct InWarps {};

template <typename SharedMemory, typename... Jobs>
struct Family {
  using Shared = SharedMemory;

  /// The kind of a job, or -1 if it is another family's.
  template <typename Job>
  static constexpr int kind_of() {
    int kind = -1, index = 0;
    ((kind = std::is_same_v<Job, Jobs> ? index : kind, ++index), ...);
    return kind;
  }

  /// The whole work of one thread.
  SQUALL_DEVICE static void run(const Launch& launch, int block, int thread, Shared& shared) {
    const Assignment own = launch.blocks[block];
    ((own.kind == kind_of<Jobs>() ? run_job<Jobs>(launch, own, thread, shared) : void()), ...);
  }

 private:
  template <typename Job>
  SQUALL_DEVICE static void run_job(const Launch& launch, Assignment own, int thread,
                                    Shared& shared) {
    // A copy of the job would keep all its fields in registers, and leave too few for the work.
    const Job& job = element(reinterpret_cast<const Job*>(launch.jobs.data + own.offset),
                             (launch.jobs.size - own.offset) / int64_t{sizeof(Job)}, 0);
    if constexpr (std::is_empty_v<Shared>) {
      job({own.block, own.blocks, thread});
    } else {
      job({own.block, own.blocks, thread}, shared);
    }
  }
};

template <typename... Items>
using ScanFamily = Family<ScanSpace, SumTiles<Items>..., ScanTiles<Items>...>;

using Families =
    std::tuple<Family<ProductSlabs, Product>, Family<Alone, Sum>,
               Family<Alone, FillInts, LookUp<int32_t>, LookUp<int64_t>, Invert, DescribeEdges,
                      NumberDistinct, OfferPositions, TakeTurns, PlaceEdges, SortStretches,
                      MergeStretches, FindHolders, CountRequests, CountUpdates>,
               Family<Alone, Apply, SumGroups, Drop, DescribeCount, EdgeDots,
                      AlongShortRuns<SegmentSoftmax>, AlongShortRuns<LeakySums>,
                      AlongShortRuns<SegmentMax>, UpdateRows, MeasureParts, UpdateDense>,
               Family<InWarps, DrawEdges>,
               Family<InWarps, LabelLoss, LinkLoss, Total, JoinMeasures>,
               ScanFamily<SegmentSizes, FirstAppearances, RunLengths, Requests>,
               Family<InWarps, AlongLongRuns<SegmentSoftmax>, AlongLongRuns<LeakySums>,
                      AlongLongRuns<SegmentMax>>,
               Family<Alone, ScorePairs>, Family<RankingSlabs, CountBetter>,
               Family<RankingSlabs, CollectReaching>>;

/// Calls `visit(family)` with a value of the family that has this index.
template <typename Visit>
void visit_family(int index, const Visit& visit) {
  std::apply([&](auto... families) { ((index-- == 0 ? visit(families) : void()), ...); },
             Families());
}

}  // namespace squall::simt

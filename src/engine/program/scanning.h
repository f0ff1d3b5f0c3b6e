#pragma once

#include "engine/program/program.h"

namespace squall {

/// Passes every access on as a read.
class ReadingOnly final : public Access {
 public:
  explicit ReadingOnly(Access& inner) : inner_(inner) {}

  std::byte* locate(Region region, Touch /*how*/) override {
    return inner_.locate(region, Touch::kRead);
  }
  const std::byte* store(std::span<const std::byte> bytes) override { return inner_.store(bytes); }

 private:
  Access& inner_;
};

/// Some items of a scan, as engine/simt/scans.h describes them, and the most that they can be.
template <typename Items>
struct ScanPart {
  int64_t bound;
  std::function<Items(Access&)> make;
};

/// Whether one prefix sum runs through all the parts, or each has its own.
enum class Scans : bool { kJoined, kApart };

template <typename Items>
void add_scan(Program& program, const std::vector<ScanPart<Items>>& parts,
              Scans scans = Scans::kJoined) {
  std::vector<int32_t> firsts = {0};
  for (const ScanPart<Items>& part : parts) {
    const int64_t tiles = divide_up(program.limited(part.bound), simt::kTileItems);
    firsts.push_back(firsts.back() + std::max(1, static_cast<int32_t>(tiles)));
  }
  const Region sums = program.allocate<uint64_t>(firsts.back());
  for (const Touch how : {Touch::kShare, Touch::kRead}) {
    for (size_t i = 0; i < parts.size(); ++i) {
      const int32_t first = firsts[i], count = firsts[i + 1] - first;
      const auto tiles = [=](Access& access) -> simt::Tiles {
        if (scans == Scans::kJoined) return {access.array<uint64_t>(sums, how), first, count};
        return {access.array<uint64_t>(sums.part<uint64_t>(first, count), how), 0, count};
      };
      if (how == Touch::kShare) {
        program.add(count, [=, make = parts[i].make](Access& access) {
          ReadingOnly reading(access);
          return simt::SumTiles<Items>{make(reading), tiles(access)};
        });
      } else {
        program.add(count, [=, make = parts[i].make](Access& access) {
          return simt::ScanTiles<Items>{make(access), tiles(access)};
        });
      }
    }
  }
}

}  // namespace squall

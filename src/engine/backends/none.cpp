#include "base/error.h"
#include "engine/device/backend.h"

namespace squall::backend {
namespace {

constexpr const char* kReason = "this build has no CUDA, unlike the wheel and ./dev build --cuda";

}  // namespace

Opened open(int /*wanted*/) { return {kReason}; }
void run(int /*device*/, const elements::Kernel& /*kernel*/) { throw RunError(kReason); }
void launch(int /*device*/, const simt::Launch& /*launch*/) { throw RunError(kReason); }
std::unique_ptr<Recording> record(int /*device*/, std::span<const simt::Launch> /*launches*/) {
  throw RunError(kReason);
}
std::unique_ptr<Mark> mark(int /*device*/) { throw RunError(kReason); }
std::string new_ring_id() { throw RunError(kReason); }
std::unique_ptr<Ring> join_ring(const RingPlace& /*place*/) { throw RunError(kReason); }

}  // namespace squall::backend

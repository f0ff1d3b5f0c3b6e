// Moves arrays between the GPUs of a job with NCCL. The communicator is non-blocking and is polled
// here, so that a rank that has died causes an error at a deadline instead of a hang inside NCCL.
#include <nccl.h>

#include <algorithm>
#include <chrono>
#include <thread>

#include "engine/backends/cuda_mark.h"

namespace squall::backend {
namespace {

/// Ranks need not meet before an operation, so this covers a wait for a slow one too.
constexpr int kSilentSeconds = 600;

[[noreturn]] void give_up(const std::string& reason) {
  throw std::runtime_error("NCCL failed: " + reason +
                           ". NCCL_DEBUG=WARN shows more, and --backend gloo does without it.");
}

bool is_failure(ncclResult_t result) { return result != ncclSuccess && result != ncclInProgress; }

class NcclRing final : public Ring {
 public:
  explicit NcclRing(const RingPlace& place)
      : device_(place.device), rank_(place.rank), silent_seconds_(place.seconds) {
    ncclUniqueId id{};
    place.id.copy(id.internal, sizeof id.internal);
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    check(cudaSetDevice(device_));
    ncclComm_t made = nullptr;
    const ncclResult_t result = ncclCommInitRankConfig(&made, place.size, id, rank_, &config);
    communicator_.reset(made);
    require(result);
    poll(place.seconds, [] { return true; });
    greet(place.size);
    silent_seconds_ = std::max(place.seconds, kSilentSeconds);
  }

  void sum(float* values, int64_t count) override {
    check(cudaSetDevice(device_));
    finish_queueing(
        ncclAllReduce(values, values, count, ncclFloat, ncclSum, communicator(), kDefaultStream));
  }

  void exchange(std::span<const Parcel> outgoing, std::span<const Parcel> incoming) override {
    check(cudaSetDevice(device_));
    copy_own(outgoing, incoming);
    const ncclComm_t ring = communicator();
    // The group must be ended even if a call in it fails.
    ncclResult_t result = ncclGroupStart();
    for (const auto& [rank, data, bytes] : outgoing) {
      if (rank != rank_ && !is_failure(result))
        result = ncclSend(data, bytes, ncclUint8, rank, ring, kDefaultStream);
    }
    for (const auto& [rank, data, bytes] : incoming) {
      if (rank != rank_ && !is_failure(result))
        result = ncclRecv(data, bytes, ncclUint8, rank, ring, kDefaultStream);
    }
    const ncclResult_t ended = ncclGroupEnd();
    finish_queueing(is_failure(result) ? result : ended);
  }

  void wait(const Mark& mark) override {
    poll(silent_seconds_, [&] { return static_cast<const CudaMark&>(mark).is_reached(); });
  }

 private:
  /// NCCL connects two ranks when they first exchange. A failure must come now, while the job can
  /// still do without it.
  void greet(int ranks) {
    constexpr int64_t kBytes = 16;
    void* made = nullptr;
    check(cudaMalloc(&made, 2 * kBytes * ranks));
    const Owned<void*, cudaFree> memory(made);
    std::vector<Parcel> outgoing, incoming;
    for (int rank = 0; rank < ranks; ++rank) {
      outgoing.push_back({rank, static_cast<std::byte*>(made) + 2 * kBytes * rank, kBytes});
      incoming.push_back({rank, outgoing.back().data + kBytes, kBytes});
    }
    exchange(outgoing, incoming);
    wait(CudaMark());
  }

  ncclComm_t communicator() const {
    if (!communicator_) give_up("it was used after an earlier failure");
    return communicator_.get();
  }

  /// Ends NCCL's kernels first. Otherwise a destructor that waits for the device would hang.
  [[noreturn]] void abandon(const std::string& reason) {
    communicator_.reset();
    give_up(reason);
  }

  void require(ncclResult_t result) {
    if (is_failure(result)) abandon(ncclGetErrorString(result));
  }

  void copy_own(std::span<const Parcel> outgoing, std::span<const Parcel> incoming) const {
    const auto own = [&](std::span<const Parcel> parcels) {
      const auto found = std::ranges::find(parcels, rank_, &Parcel::rank);
      return found == parcels.end() ? Parcel{} : *found;
    };
    const Parcel from = own(outgoing), to = own(incoming);
    if (from.bytes != to.bytes) throw std::logic_error("a rank's parcel to itself has two sizes");
    if (from.bytes == 0 || from.data == to.data) return;
    check(cudaMemcpyAsync(to.data, from.data, to.bytes, cudaMemcpyDeviceToDevice, kDefaultStream));
  }

  /// A thread of NCCL's may still be queueing the operation, and what we queued now would overtake
  /// it. This waits for other ranks only when it first connects to them, and never for the device.
  void finish_queueing(ncclResult_t result) {
    require(result);
    if (result == ncclInProgress) poll(silent_seconds_, [] { return true; });
  }

  /// Waits until NCCL has no call in progress and `is_done()`. Throws at the deadline.
  template <typename IsDone>
  void poll(int seconds, const IsDone& is_done) {
    using namespace std::chrono_literals;
    for (const auto start = std::chrono::steady_clock::now();;) {
      ncclResult_t state = ncclSuccess;
      require(ncclCommGetAsyncError(communicator(), &state));
      require(state);
      if (state == ncclSuccess && is_done()) return;
      const auto waited = std::chrono::steady_clock::now() - start;
      if (waited > std::chrono::seconds(seconds))
        abandon("no answer from the other ranks in " + std::to_string(seconds) + " s");
      // A sleep would be a large part of a step, but not of a longer wait.
      waited < 10ms ? std::this_thread::yield() : std::this_thread::sleep_for(200us);
    }
  }

  int device_, rank_, silent_seconds_;
  Owned<ncclComm_t, ncclCommAbort> communicator_;
};

}  // namespace

std::string new_ring_id() {
  ncclUniqueId id{};
  if (const ncclResult_t result = ncclGetUniqueId(&id); result != ncclSuccess)
    give_up(ncclGetErrorString(result));
  return {id.internal, sizeof id.internal};
}

std::unique_ptr<Ring> join_ring(const RingPlace& place) {
  return std::make_unique<NcclRing>(place);
}

}  // namespace squall::backend

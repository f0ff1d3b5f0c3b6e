// Chooses a job's device. Each rank tries to open a GPU, and the ranks gather the results, so that
// all of them decide alike: either every rank uses a GPU or none does. Ranks that share a GPU
// divide its free memory evenly. NCCL is used only if every rank has a card to itself.
#include "engine/device/device.h"

#include <ATen/Context.h>
#include <ATen/ops/ones.h>
#include <c10/core/AutogradState.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include <set>

#include "base/log.h"
#include "base/text.h"
#include "engine/device/ring_start.h"
#include "engine/device/transfer.h"

namespace squall {
namespace {

/// What one rank tells the others about the GPU that it tried to open.
struct Seat {
  uint64_t identity, card;
  bool is_open;
  /// Whether the rank or its launcher saw signs of a GPU.
  bool is_present;
  /// Whether the host has more ranks than this one sees GPUs.
  bool sees_few;
};

/// Collective. Passes on the reason why the first rank without a device has none. That is an error
/// if CUDA was asked for, and a warning if some rank had a GPU or was given one.
void do_without(Group& group, const DeviceRequest& request, std::span<const Seat> seats,
                const std::string& own_reason) {
  const auto first = std::ranges::find(seats, false, &Seat::is_open) - seats.begin();
  const std::string own = group.rank() == first ? own_reason : "";
  const std::vector<char> told = group.gather("why no device", std::vector(own.begin(), own.end()));
  const std::string reason = (group.size() > 1 ? fmt::format("on rank {}, ", first) : "") +
                             std::string(told.begin(), told.end());
  if (request.device == DeviceChoice::kCuda) reject("device is cuda, but {}", reason);
  if (std::ranges::any_of(seats, &Seat::is_present))
    log_warning("the job runs on the CPU, because {}", reason);
}

/// Opens a GPU and has libtorch compute on it, since that may have been built for other GPUs than
/// Squall was.
void open_device(Device& device, int wanted) {
  device.facts = backend::open(wanted);
  if (!device.facts.why_not.empty()) return;
  try {
    const c10::Device place = torch_device(&device);
    at::globalContext().lazyInitDevice(place.type());
    c10::impl::VirtualGuardImpl(place.type()).setDevice(place);
    at::ones({1}, place).cpu();
  } catch (const std::exception& error) {
    device.facts.why_not = fmt::format("libtorch cannot use {}: {}", device.facts.name,
                                       split(error.what(), "\n").front());
  }
}

void prepare_torch() {
  at::Context& context = at::globalContext();
  // Without deterministic algorithms, ATen sums over repeated indices with atomics, whose order,
  // and so whose rounding, changes from run to run.
  context.setDeterministicAlgorithms(true, /*warn_only=*/true);
  context.setDeterministicFillUninitializedMemory(false);
  // ATen would take TF32 from the environment, and let cuBLAS round partial sums to 16 bits.
  context.setAllowTF32CuBLAS(false);
  context.setAllowBF16ReductionCuBLAS(false);
  context.setAllowFP16ReductionCuBLAS(false);
  c10::AutogradState::get_tls_state().set_multithreading_enabled(false);
}

/// Names the first two ranks that NCCL would refuse as being on one GPU. It is empty if none are.
std::string find_sharing(std::span<const Seat> seats) {
  for (size_t rank = 0; rank < seats.size(); ++rank) {
    for (size_t other = 0; other < rank; ++other) {
      if (seats[other].identity == seats[rank].identity)
        return fmt::format("ranks {} and {} share a GPU", other, rank);
      if (seats[other].card == seats[rank].card)
        return fmt::format("ranks {} and {} have MIG slices of one GPU", other, rank);
    }
  }
  return "";
}

/// Collective. Returns no ring if the gradients are to go through Gloo.
std::unique_ptr<backend::Ring> choose_ring(Group& group, const DeviceRequest& request,
                                           const backend::Opened& facts,
                                           std::span<const Seat> seats) {
  const bool insists = request.collectives == Collectives::kNccl;
  if (!insists && (request.collectives == Collectives::kGloo || group.size() == 1)) return nullptr;
  if (const std::string sharing = find_sharing(seats); !sharing.empty()) {
    log_info("note: {}, so all ranks use Gloo rather than NCCL", sharing);
    return nullptr;
  }
  // In a job of several ranks, the launcher tells NCCL which network interface to use. A job of
  // one process needs only loopback.
  if (group.size() == 1) setenv("NCCL_SOCKET_IFNAME", "=lo", /*replace=*/0);
  // NCCL would otherwise connect at the first sum, when it is too late to do without it.
  setenv("NCCL_RUNTIME_CONNECT", "0", /*replace=*/0);
  const auto join = [&](const std::string& id) {
    return backend::join_ring({id, facts.index, group.rank(), group.size(), request.seconds});
  };
  StartedRing started =
      start_ring(group, {backend::new_ring_id, join, std::ranges::any_of(seats, &Seat::sees_few)});
  if (started.ring) return std::move(started.ring);
  if (insists) fail("backend is nccl, but {}", started.why_not);
  log_warning("all ranks use Gloo, which is slower than NCCL, because {}", started.why_not);
  return nullptr;
}

}  // namespace

std::unique_ptr<Device> choose_device(Group& group, const DeviceRequest& request) {
  if (request.device == DeviceChoice::kCpu) return nullptr;
  auto device = std::make_unique<Device>();
  open_device(*device, request.index.value_or(request.local_rank));
  const backend::Opened& facts = device->facts;
  const std::vector<Seat> seats =
      group.gather("devices", std::vector<Seat>{{facts.identity, facts.card, facts.why_not.empty(),
                                                 facts.is_present || request.index.has_value(),
                                                 request.local_rank >= facts.visible}});
  if (!std::ranges::all_of(seats, &Seat::is_open)) {
    do_without(group, request, seats, facts.why_not);
    return nullptr;
  }
  prepare_torch();
  std::set<uint64_t> distinct;
  for (const Seat& seat : seats) distinct.insert(seat.identity);
  device->share_bytes =
      facts.free_bytes / std::ranges::count(seats, facts.identity, &Seat::identity);
  device->ring = choose_ring(group, request, facts, seats);
  std::string sums = device->ring ? "; gradients go through NCCL" : "";
  if (!device->ring && group.size() > 1) sums = "; gradients go through Gloo";
  log_info("Device: {}. GPUs in the job: {}{}", facts.name, distinct.size(), sums);
  return device;
}

}  // namespace squall

// Chooses a job's device. Each rank tries to open a GPU, and the ranks gather the results, so that
// all of them decide alike: either every rank uses a GPU or none does. Ranks that share a GPU
// divide its free memory evenly. NCCL is used only if every rank has a GPU to itself.
#include "engine/device/device.h"

#include <ATen/Context.h>
#include <c10/core/AutogradState.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include <set>

#include "base/log.h"
#include "engine/device/transfer.h"

namespace squall {
namespace {

/// What one rank tells the others about the GPU that it tried to open.
struct Seat {
  uint64_t identity;
  int64_t free_bytes;
  bool is_open, launcher_saw_gpu;
};

/// Collective. Passes on the reason why the first rank without a device has none. That is an error
/// if CUDA was asked for, and a note in the log if some rank had a GPU or was given one.
void do_without(Group& group, const DeviceRequest& request, std::span<const Seat> seats,
                const std::string& own_reason) {
  const auto first = std::ranges::find(seats, false, &Seat::is_open) - seats.begin();
  const std::string own = group.rank() == first ? own_reason : "";
  const std::vector<char> told = group.gather("why no device", std::vector(own.begin(), own.end()));
  const std::string reason = (group.size() > 1 ? fmt::format("on rank {}, ", first) : "") +
                             std::string(told.begin(), told.end());
  if (request.device == DeviceChoice::kCuda) reject("device is cuda, but {}", reason);
  if (std::ranges::any_of(seats, [](const Seat& s) { return s.is_open || s.launcher_saw_gpu; }))
    log_info("note: the job runs on the CPU, because {}", reason);
}

void prepare_torch(const Device& device) {
  const c10::Device place = torch_device(&device);
  at::globalContext().lazyInitDevice(place.type());
  c10::impl::VirtualGuardImpl(place.type()).setDevice(place);
  // Without deterministic algorithms, ATen sums over repeated indices with atomics, whose order,
  // and so whose rounding, changes from run to run.
  at::globalContext().setDeterministicAlgorithms(true, /*warn_only=*/true);
  at::globalContext().setDeterministicFillUninitializedMemory(false);
  c10::AutogradState::get_tls_state().set_multithreading_enabled(false);
}

}  // namespace

std::unique_ptr<Device> choose_device(Group& group, const DeviceRequest& request) {
  if (request.device == DeviceChoice::kCpu) return nullptr;
  auto device = std::make_unique<Device>(backend::open(request.index.value_or(request.local_rank)));
  const backend::Opened& facts = device->facts;
  const std::vector<Seat> seats = group.gather(
      "devices", std::vector<Seat>{{facts.identity, facts.free_bytes, facts.why_not.empty(),
                                    request.index.has_value()}});
  if (!std::ranges::all_of(seats, &Seat::is_open)) {
    do_without(group, request, seats, facts.why_not);
    return nullptr;
  }
  prepare_torch(*device);
  std::set<uint64_t> distinct;
  for (const Seat& seat : seats) distinct.insert(seat.identity);
  device->share_bytes =
      facts.free_bytes / std::ranges::count(seats, facts.identity, &Seat::identity);

  const bool wants_ring = request.collectives == Collectives::kNccl ||
                          (request.collectives == Collectives::kAuto && group.size() > 1);
  if (wants_ring && distinct.size() == seats.size()) {
    // In a job of several ranks, the launcher tells NCCL which network interface to use. A job of
    // one process needs only loopback.
    if (group.size() == 1) setenv("NCCL_SOCKET_IFNAME", "=lo", /*replace=*/0);
    const std::string id = group.broadcast("ring", group.rank() == 0 ? backend::new_ring_id() : "");
    device->ring =
        backend::join_ring({id, facts.index, group.rank(), group.size(), request.seconds});
  }
  std::string sums = device->ring ? "; gradients go through NCCL" : "";
  if (!device->ring && group.size() > 1) sums = "; gradients go through Gloo";
  log_info("Device: {}. GPUs in the job: {}{}", facts.name, distinct.size(), sums);
  return device;
}

}  // namespace squall

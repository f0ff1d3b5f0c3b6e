#include "engine/program/feeds.h"

#include <cmath>

#include "engine/kernels/tensors.h"

namespace squall {

int64_t Feeds::bound(const std::function<int64_t()>& get) {
  const bool is_again = needs_.size() < rooms_.size();
  if (!is_again) rooms_.push_back(0);
  int64_t& room = rooms_[needs_.size()];
  needs_.push_back(get);
  // A count varies by about its square root from batch to batch, and more with hubs. Once one feed
  // has outgrown its room, all get more, or else each would soon cause a building of its own.
  const int64_t needed = get(), spare = needed / 16 + 4 * std::llround(std::sqrt(needed)) + 8;
  if (!is_again || is_outgrown_ || needed > room)
    room = std::max(room, needed + (is_again ? 3 : 1) * spare);
  return program_.limited(room);
}

Extent Feeds::count(const std::function<int64_t()>& get) {
  return {bound(get), value([=] { return static_cast<int32_t>(get()); })};
}

Region Feeds::rows(const Extent& rows, int64_t row_bytes, const std::function<at::Tensor()>& get) {
  const Region region = program_.keep<std::byte>(rows.bound * row_bytes);
  copies_.emplace_back([=, &program = program_] {
    const at::Tensor from = get();
    if (from.numel() == 0) return;
    const auto bytes = static_cast<int64_t>(from.nbytes());
    ensure(bytes == from.size(0) * row_bytes && bytes <= region.bytes, "a feed's rows fit it");
    program.bytes_of(region.part<std::byte>(0, bytes))
        .view(from.scalar_type())
        .copy_(from.flatten(), /*non_blocking=*/true);
  });
  return region;
}

bool Feeds::have_room() const {
  for (size_t i = 0; i < needs_.size(); ++i) {
    if (needs_[i]() > rooms_[i]) return false;
  }
  return true;
}

void Feeds::send() const {
  const at::Tensor pinned = pinned_tensor({program_.inputs().bytes}, at::kByte);
  for (const auto& write : writers_) write(static_cast<std::byte*>(pinned.data_ptr()));
  program_.bytes_of(program_.inputs()).copy_(pinned, /*non_blocking=*/true);
  for (const auto& copy : copies_) copy();
}

}  // namespace squall

#include "engine/program/routine.h"

#include <ATen/ops/from_blob.h>

namespace squall {

void Routine::build() {
  const bool is_outgrown = built_ != nullptr;
  release();
  built_ = std::make_unique<Built>(device_, learns_, rooms_, is_outgrown);
  build_(built_->tape, built_->feeds);
  built_->bytes = built_->program.plan();
}

int64_t Routine::bytes() {
  if (!built_ || !built_->feeds.have_room()) build();
  return built_->bytes;
}

void Routine::run() {
  bytes();
  if (!std::exchange(built_->is_loaded, true)) built_->program.load();
  built_->feeds.send();
  built_->program.run();
}

at::Tensor Routine::bytes_of(Region region) const { return built_->program.bytes_of(region); }

at::Tensor Routine::rows_of(const Value& kept, int64_t count) const {
  return bytes_of(kept.data.part<float>(0, count * kept.width))
      .view(at::kFloat)
      .view({count, kept.width});
}

void Routine::download(Region region, std::span<std::byte> to) const {
  if (to.empty()) return;
  at::from_blob(to.data(), {std::ssize(to)}, at::kByte)
      .copy_(bytes_of(region.part<std::byte>(0, std::ssize(to))));
}

}  // namespace squall

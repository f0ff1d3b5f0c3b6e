// A job is made once when it is added, with null addresses, to learn what it touches. It is made
// again with real ones when the program is loaded. The jobs and the blocks' assignments then go to
// the device in one array, where they stay.
#include "engine/program/program.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>

#include "engine/device/transfer.h"

namespace squall {
namespace {

/// Enough to fill the largest GPU twice over. A job's blocks take turns at any further work.
constexpr int64_t kMostBlocks = 2048;
constexpr int64_t kMostItems = int64_t{1} << 30;
constexpr int kInputs = 0;

at::Tensor new_bytes(const Device& device, int64_t count) {
  return at::empty({count}, at::TensorOptions(torch_device(&device)).dtype(at::kByte));
}

}  // namespace

class Program::Recorder final : public Access {
 public:
  explicit Recorder(Program& program) : program_(program) {}

  std::byte* locate(Region region, Touch how) override {
    const Memory& memory = program_.buffers_[region.buffer];
    ensure(region.offset >= 0 && region.offset + region.bytes <= memory.bytes,
           "a region lies within its buffer");
    program_.order_.touch(region.buffer, how);
    if (how != Touch::kRead && memory.role != Role::kScratch) program_.order_.keep();
    return nullptr;
  }
  const std::byte* store(std::span<const std::byte> /*bytes*/) override { return nullptr; }

 private:
  Program& program_;
};

class Program::Binder final : public Access {
 public:
  /// `base` is where `stored` will be on the device. If it is null, so are all addresses.
  Binder(const Program& program, const std::byte* base) : base(base), program_(program) {}

  std::byte* locate(Region region, Touch /*how*/) override {
    return base == nullptr ? nullptr : program_.buffers_[region.buffer].address + region.offset;
  }
  const std::byte* store(std::span<const std::byte> bytes) override {
    constexpr int64_t kAlignment = 16;
    const int64_t start = divide_up(std::ssize(stored), kAlignment) * kAlignment;
    stored.resize(start);
    stored.insert(stored.end(), bytes.begin(), bytes.end());
    last_start = start;
    return base == nullptr ? nullptr : base + start;
  }

  const std::byte* base;
  std::vector<std::byte> stored;
  int64_t last_start = 0;

 private:
  const Program& program_;
};

struct Program::Loaded {
  at::Tensor arena, jobs;
  std::vector<Action> stages;
};

Program::Program(const Device& device) : device_(device), buffers_{{0, Role::kKept}} {}
Program::~Program() = default;

Region Program::add_buffer(int64_t bytes, Role role) {
  buffers_.push_back({bytes, role});
  return {static_cast<int>(buffers_.size()) - 1, 0, bytes};
}

Region Program::add_input(int64_t bytes) {
  constexpr int64_t kAlignment = 16;
  int64_t& used = buffers_[kInputs].bytes;
  return {kInputs, std::exchange(used, used + divide_up(bytes, kAlignment) * kAlignment), bytes};
}

Region Program::inputs() const { return {kInputs, 0, buffers_[kInputs].bytes}; }

Region Program::outside(const at::Tensor& tensor) {
  if (!tensor.defined() || tensor.numel() == 0) return {};
  ensure(!tensor.is_cpu() && tensor.is_contiguous(), "a program's arrays are whole, on the device");
  Region& region = outside_[tensor.data_ptr()];
  if (!region) {
    region = add_buffer(static_cast<int64_t>(tensor.nbytes()), Role::kOutside);
    buffers_.back().address = static_cast<std::byte*>(tensor.data_ptr());
  }
  return region;
}

int64_t Program::limited(int64_t items) {
  is_too_large_ = is_too_large_ || items > kMostItems;
  return std::min(items, kMostItems);
}

void Program::add_job(Job job) {
  order_.add(job.family);
  Recorder recorder(*this);
  job.act ? void(job.act(recorder)) : job.store(recorder);
  jobs_.push_back(std::move(job));
}

void Program::add_action(std::function<Action(Access&)> make) {
  add_job({.family = kHostFamily, .act = std::move(make)});
}

int64_t Program::plan() {
  if (is_too_large_) return INT64_MAX;
  launches_ = order_.launches();
  std::vector<Lifetime> lifetimes(buffers_.size());
  for (int launch = 0; launch < std::ssize(launches_); ++launch) {
    for (const int job : launches_[launch]) {
      for (const int buffer : order_.buffers(job)) {
        Lifetime& life = lifetimes[buffer];
        life = {buffers_[buffer].bytes, life.bytes == 0 ? launch : life.first, launch};
      }
    }
  }
  for (size_t i = 0; i < buffers_.size(); ++i) {
    if (buffers_[i].role == Role::kKept) lifetimes[i] = {buffers_[i].bytes, -1, INT32_MAX};
    if (buffers_[i].role == Role::kOutside) lifetimes[i] = {};
  }
  layout_ = lay_out(lifetimes);
  // The jobs hold addresses within their own array, so they are laid out once to learn its size.
  Binder trial(*this, nullptr);
  for (const std::vector<int>& jobs : launches_) {
    if (!jobs_[jobs.front()].act) bind(jobs, trial);
  }
  job_bytes_ = std::ssize(trial.stored);
  return layout_.bytes + job_bytes_;
}

simt::Launch Program::bind(std::span<const int> jobs, Binder& binder) const {
  std::vector<simt::Assignment> blocks;
  for (const int index : jobs) {
    const Job& job = jobs_[index];
    job.store(binder);
    const auto offset = static_cast<int32_t>(binder.last_start);
    const auto count = static_cast<int32_t>(std::clamp<int64_t>(job.blocks, 1, kMostBlocks));
    for (int32_t block = 0; block < count; ++block)
      blocks.push_back({job.kind, offset, block, count});
  }
  const auto assignments = binder.list(blocks);
  return {jobs_[jobs.front()].family, assignments, {binder.base, std::ssize(binder.stored)}};
}

void Program::load() {
  if (is_too_large_) {
    fail(
        "a batch has over {} nodes or edges. Lower batch_size or fanout; in evaluation and "
        "inference, eval_batch_size or eval_fanout.",
        kMostItems);
  }
  loaded_ = std::make_unique<Loaded>(new_bytes(device_, layout_.bytes));
  auto* arena = static_cast<std::byte*>(loaded_->arena.data_ptr());
  for (size_t i = 0; i < buffers_.size(); ++i) {
    if (buffers_[i].role != Role::kOutside) buffers_[i].address = arena + layout_.offsets[i];
  }
  loaded_->jobs = new_bytes(device_, job_bytes_);
  Binder binder(*this, static_cast<std::byte*>(loaded_->jobs.data_ptr()));
  std::vector<simt::Launch> queued;
  const auto record_queued = [&] {
    if (queued.empty()) return;
    const std::shared_ptr recording = backend::record(device_.facts.index, queued);
    loaded_->stages.emplace_back([recording] { recording->replay(); });
    queued.clear();
  };
  for (const std::vector<int>& jobs : launches_) {
    if (const auto& act = jobs_[jobs.front()].act) {
      record_queued();
      loaded_->stages.push_back(act(binder));
    } else {
      queued.push_back(bind(jobs, binder));
    }
  }
  record_queued();
  ensure(std::ssize(binder.stored) == job_bytes_, "an action stores nothing");
  const at::Tensor pinned = pinned_tensor({std::ssize(binder.stored)}, at::kByte);
  std::ranges::copy(binder.stored, static_cast<std::byte*>(pinned.data_ptr()));
  loaded_->jobs.copy_(pinned, /*non_blocking=*/true);
}

void Program::run() const {
  for (const Action& stage : loaded_->stages) stage();
}

at::Tensor Program::bytes_of(Region region) const {
  return device_bytes(device_, buffers_[region.buffer].address + region.offset, region.bytes);
}

at::Tensor device_bytes(const Device& device, const void* address, int64_t bytes) {
  const c10::Device place = torch_device(&device);
  return at::for_blob(const_cast<void*>(address), {bytes})
      .options(at::TensorOptions(place).dtype(at::kByte))
      .target_device(place)
      .make_tensor();
}

}  // namespace squall

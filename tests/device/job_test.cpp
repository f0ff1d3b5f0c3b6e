#include "job_test.h"

#include <ATen/Parallel.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>

#include <map>

#include "engine/device/transfer.h"

namespace squall::simt {
namespace {

at::Tensor over(std::span<const std::byte> bytes) {
  return at::from_blob(const_cast<std::byte*>(bytes.data()), {std::ssize(bytes)}, at::kByte);
}

}  // namespace

struct JobTest::State {
  std::unique_ptr<Device> device;
  std::map<const void*, at::Tensor> arrays;
};

JobTest::JobTest() : state_(std::make_unique<State>()) {}
JobTest::~JobTest() = default;

void JobTest::SetUp() {
  // Some tests fork, which OpenMP's threads can turn into a deadlock.
  at::set_num_threads(1);
  Group alone;
  state_->device = choose_device(alone, {});
  if (!state_->device) GTEST_SKIP() << backend::open(0).why_not;
}

int JobTest::device_index() const { return state_->device->facts.index; }

std::byte* JobTest::upload(std::span<const std::byte> bytes) {
  // The extra byte gives an empty array an address, without which it would count as absent.
  const at::Tensor array =
      at::empty({std::ssize(bytes) + 1},
                at::TensorOptions(torch_device(state_->device.get())).dtype(at::kByte));
  if (!bytes.empty()) array.narrow(0, 0, std::ssize(bytes)).copy_(over(bytes));
  state_->arrays[array.data_ptr()] = array;
  return static_cast<std::byte*>(array.data_ptr());
}

void JobTest::download(const void* from, std::span<std::byte> to) const {
  if (!to.empty()) over(to).copy_(state_->arrays.at(from).narrow(0, 0, std::ssize(to)));
}

std::vector<float> whole_numbers(Key key, int64_t count) {
  std::vector<float> values;
  for (const int32_t number : numbers_below(key, count, 9))
    values.push_back(static_cast<float>(number - 4));
  return values;
}

std::vector<int32_t> numbers_below(Key key, int64_t count, int64_t bound) {
  std::vector<int32_t> numbers(count);
  for (int64_t i = 0; i < count; ++i) numbers[i] = static_cast<int32_t>(key.below(bound, i));
  return numbers;
}

}  // namespace squall::simt

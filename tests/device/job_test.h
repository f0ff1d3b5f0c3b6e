// A fixture that launches jobs on whichever backend the tests are linked with.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <memory>
#include <span>
#include <vector>

#include "engine/device/backend.h"
#include "engine/simt/launch.h"

namespace squall::simt {

class JobTest : public testing::Test {
 protected:
  JobTest();
  ~JobTest() override;
  void SetUp() override;

  int device_index() const;

  /// The memory lasts as long as the test.
  template <typename T>
  DeviceArray<T> put(const std::vector<T>& values) {
    return {reinterpret_cast<T*>(upload(std::as_bytes(std::span(values)))), std::ssize(values)};
  }
  template <typename T>
  DeviceArray<T> filled(int64_t size, T value) {
    return put(std::vector<T>(size, value));
  }
  template <typename T>
  static DeviceArray<const T> view(DeviceArray<T> array) {
    return {array.data, array.size};
  }
  template <typename T>
  DeviceArray<const T> given(const std::vector<T>& values) {
    return view(put(values));
  }
  /// A count that only the device knows.
  Count stored(int64_t count) { return {given<int32_t>({static_cast<int32_t>(count)})}; }

  /// Waits for the device.
  template <typename T>
  std::vector<T> get(DeviceArray<T> array) {
    std::vector<T> values(array.size);
    download(array.data, std::as_writable_bytes(std::span(values)));
    return values;
  }

  /// Lays out jobs side by side, each with this many blocks. The launch's family is left unset.
  template <typename Family, typename... Jobs>
  Launch lay_out(int blocks, const Jobs&... jobs) {
    std::vector<Assignment> assignments;
    std::vector<std::byte> bytes;
    const auto add = [&]<typename Job>(const Job& job) {
      static_assert(Family::template kind_of<Job>() >= 0);
      for (int block = 0; block < blocks; ++block) {
        assignments.push_back(
            {Family::template kind_of<Job>(), static_cast<int32_t>(bytes.size()), block, blocks});
      }
      const auto own = std::as_bytes(std::span(&job, 1));
      std::ranges::copy(own, std::back_inserter(bytes));
    };
    (add(jobs), ...);
    return {-1, given(assignments), given(bytes)};
  }

  template <int kFamily = 0, typename Job, typename... Others>
  Launch launch_of(int blocks, const Job& job, const Others&... others) {
    using Family = std::tuple_element_t<kFamily, Families>;
    if constexpr (Family::template kind_of<Job>() < 0) {
      return launch_of<kFamily + 1>(blocks, job, others...);
    } else {
      Launch launch = lay_out<Family>(blocks, job, others...);
      launch.family = kFamily;
      return launch;
    }
  }

  template <typename... Jobs>
  void run(int blocks, const Jobs&... jobs) {
    backend::launch(device_index(), launch_of(blocks, jobs...));
  }

 private:
  std::byte* upload(std::span<const std::byte> bytes);
  void download(const void* from, std::span<std::byte> to) const;

  struct State;
  std::unique_ptr<State> state_;
};

/// Small whole numbers, whose sums and products are exact in any order.
std::vector<float> whole_numbers(Key key, int64_t count);

std::vector<int32_t> numbers_below(Key key, int64_t count, int64_t bound);

}  // namespace squall::simt

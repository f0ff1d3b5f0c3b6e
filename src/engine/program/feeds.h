// What the host gives a program for each batch. A feed is a function that reads the current batch.
// It is given some more room than it needs when the program is built, and if a later batch needs
// more still, the program is built again.
#pragma once

#include <cstring>
#include <ranges>

#include "engine/program/program.h"

namespace squall {

/// An array on the device, with its length.
struct List {
  Region items;
  Extent count;
};

class Feeds {
 public:
  /// `rooms` has the room that each feed had in the program before, and is brought up to date. So
  /// each building must add the same feeds in the same order.
  Feeds(Program& program, std::vector<int64_t>& rooms, bool is_outgrown)
      : program_(program), rooms_(rooms), is_outgrown_(is_outgrown) {}

  /// `get()` gives a range or a range of ranges, whose items are cast to `T`. Each `width` of them
  /// count as one. It is called more than once for a batch, so it should give a view.
  template <typename T = int32_t, typename Get>
  List list(const Get& get, int64_t width = 1) {
    const Extent items = count([=] { return size_of(get()) / width; });
    const Region region = program_.add_input(items.bound * width * int64_t{sizeof(T)});
    writers_.emplace_back(
        [=](std::byte* inputs) { write(get(), reinterpret_cast<T*>(inputs + region.offset)); });
    return {region, items};
  }

  /// `get()` gives a value of a fixed size.
  template <typename Get>
  Region value(const Get& get) {
    const Region region = program_.add_input(sizeof(get()));
    writers_.emplace_back([=](std::byte* inputs) {
      const auto given = get();
      std::memcpy(inputs + region.offset, &given, sizeof given);
    });
    return region;
  }

  Extent count(const std::function<int64_t()>& get);
  /// Only a bound on a number, which the device is not told.
  int64_t bound(const std::function<int64_t()>& get);
  /// Room for `rows` of `row_bytes`. `get()` is called once for a batch, and gives them on the
  /// device.
  Region rows(const Extent& rows, int64_t row_bytes, const std::function<at::Tensor()>& get);

  bool have_room() const;
  /// Queues the copies of the current batch to a loaded program, which must have room for it.
  void send() const;

 private:
  template <typename Range>
  static constexpr bool kIsNested = std::ranges::range<std::ranges::range_value_t<Range>>;

  template <typename Range>
  static int64_t size_of(Range&& items) {
    int64_t size = 0;
    if constexpr (kIsNested<Range>) {
      for (auto&& some : items) size += size_of(some);
    } else {
      size = std::ranges::ssize(items);
    }
    return size;
  }

  template <typename Range, typename T>
  static T* write(Range&& items, T* out) {
    for (auto&& item : items) {
      if constexpr (kIsNested<Range>) {
        out = write(item, out);
      } else {
        *out++ = static_cast<T>(item);
      }
    }
    return out;
  }

  Program& program_;
  std::vector<int64_t>& rooms_;
  bool is_outgrown_;
  /// What each room has to hold.
  std::vector<std::function<int64_t()>> needs_;
  std::vector<std::function<void(std::byte*)>> writers_;
  std::vector<std::function<void()>> copies_;
};

}  // namespace squall

#pragma once

#include <algorithm>
#include <span>

#include "construct/spill/workspace.h"

namespace squall {

/// An array that may be as long as the graph has nodes. It starts as zeros, and lies in memory or
/// in a mapped scratch file, as the workspace decides.
template <typename T>
class BigArray {
 public:
  explicit BigArray(Workspace& workspace, int64_t size = 0) : workspace_(&workspace), size_(size) {
    if (size > 0) reserve(size);
  }
  BigArray(BigArray&&) noexcept = default;
  BigArray& operator=(BigArray&&) noexcept = default;

  int64_t size() const { return size_; }
  T* begin() const { return data_; }
  T* end() const { return data_ + size_; }
  T& operator[](int64_t index) const { return data_[index]; }

  void append(std::span<const T> values) {
    const int64_t size = size_ + std::ssize(values);
    if (size > capacity_) reserve(std::max<int64_t>(size + size / 2, 1024));
    std::ranges::copy(values, end());
    size_ = size;
  }
  void push_back(const T& value) { append({&value, 1}); }

 private:
  void reserve(int64_t capacity) {
    auto memory = workspace_->allocate(capacity * int64_t{sizeof(T)});
    T* data = reinterpret_cast<T*>(memory->bytes().data());
    if (data_ != nullptr) std::copy(begin(), end(), data);
    memory_ = std::move(memory);
    data_ = data;
    capacity_ = capacity;
  }

  Workspace* workspace_;
  std::shared_ptr<const Mapping> memory_;
  T* data_ = nullptr;
  int64_t size_, capacity_ = 0;
};

}  // namespace squall

#pragma once

#include <memory>
#include <vector>

#include "config/answer_config.h"
#include "engine/fetch/owned_rows.h"
#include "engine/kernels/pairing.h"
#include "formats/files/files.h"

namespace squall {

class Child;

/// An approximate index of one rank's nodes. FAISS runs in a Python process of its own, so that
/// only those who want it need to install it.
class FaissIndex {
 public:
  /// Rejects a Python without FAISS, and settings that FAISS does not take. It is quick.
  static void check(const AnswerConfig& config, int64_t width);

  FaissIndex(const AnswerConfig& config, Pairing pairing, const OwnedRows& rows, int type);
  FaissIndex(const FaissIndex&) = delete;
  FaissIndex& operator=(const FaissIndex&) = delete;
  ~FaissIndex();

  /// For each query, `count` places among the rows, filled up with -1.
  std::vector<int64_t> search(const Matrix& queries, int64_t count) const;

 private:
  FaissIndex(const AnswerConfig& config, Pairing pairing, int64_t width, int64_t count);
  void send(std::span<const std::byte> bytes) const;
  void receive(std::span<std::byte> bytes) const;
  void wait_until_ready() const;
  void take_output() const;
  [[noreturn]] void reject_with_cause() const;

  std::string name_;
  mutable std::string last_error_;
  Descriptor socket_;
  std::unique_ptr<Child> child_;
};

}  // namespace squall

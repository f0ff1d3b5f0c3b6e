#pragma once

#include <map>

#include "engine/transformer/transformer.h"
#include "formats/files/files.h"

namespace squall {

/// Keeps blocks of vectors in a file that outlasts a killed job, each under a hash of all that it
/// was made from. A block that was cut short or damaged counts as absent.
class VectorJournal {
 public:
  /// Claims the file, which may be an earlier job's. It waits this long for a job that still has
  /// it.
  VectorJournal(std::filesystem::path file, double seconds);
  VectorJournal(const VectorJournal&) = delete;
  VectorJournal& operator=(const VectorJournal&) = delete;
  /// Removes the file if it has no block.
  ~VectorJournal();

  /// The texts' vectors, which are found here or else encoded and added. The `recipe` must tell
  /// this model and its readout from all others.
  Matrix encode(const Transformer& transformer, const std::string& recipe, const TokenLists& texts,
                const std::function<void(int64_t)>& advance);

  /// How many blocks were found.
  int64_t found() const { return found_; }

  /// Has the destructor remove the file in any case.
  void discard() { places_.clear(); }

  const std::filesystem::path& path() const { return path_; }
  int64_t size_bytes() const { return end_; }

 private:
  bool read(int64_t place, std::span<std::byte> bytes) const;
  /// Fills `values` if it has a block of that key and size.
  bool find(uint64_t key, std::span<float> values) const;
  void add(uint64_t key, std::span<const float> values);

  std::filesystem::path path_;
  Descriptor claim_;
  OutputFile output_;
  /// By key, where each block's header starts.
  std::map<uint64_t, int64_t> places_;
  int64_t end_ = 0, found_ = 0;
};

}  // namespace squall

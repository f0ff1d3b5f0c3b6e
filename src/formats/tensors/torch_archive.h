#pragma once

#include <filesystem>
#include <map>

#include "formats/tensors/saved_array.h"

namespace squall {

/// The parts of a file that torch.save wrote.
struct TorchArchive {
  struct Storage {
    int64_t size_bytes;
    std::function<ReadBytes()> open;
  };

  /// It describes the objects, and refers to each tensor's storage by a key.
  std::string pickle;
  std::map<std::string, Storage> storages;
};

TorchArchive open_torch_archive(const std::filesystem::path& file);

/// The numbers that a class such as "torch.FloatStorage" holds.
std::optional<NumberType> storage_type(std::string_view name);

}  // namespace squall

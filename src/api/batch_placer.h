#pragma once

#include <functional>

#include "engine/device/transfer.h"
#include "squall/loader.h"

namespace squall::api {

/// Opens the device that torch calls `name`, and changes none of the process's settings. If it
/// cannot, `facts.why_not` says why.
Device open_device(const std::string& name);

/// Moves a loader's batches to a device, on the loader's thread.
class BatchPlacer {
 public:
  explicit BatchPlacer(const Device& device) : device_(torch_device(&device)) {}

  /// Moves all the batch's arrays but its `inputs`, and gives it these features, which are on the
  /// device already. The thread that takes the batch must first call the result, which makes the
  /// arrays safe to use on that thread's current stream.
  std::function<void()> place(Batch& batch, const ByName<squall::Rows>& features) const;

 private:
  c10::Device device_;
  CopyStreams copies_{device_};
};

}  // namespace squall::api

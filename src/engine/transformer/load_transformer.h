#pragma once

#include "engine/transformer/transformer.h"
#include "text/pretrained/weight_files.h"

namespace squall {

struct Device;

/// A language model that holds its own weights, and is not trained. A null `device` is the CPU.
Transformer load_transformer(const WeightFiles& files, Readout readout, const Device* device);

}  // namespace squall

#pragma once

#include "config/options.h"

namespace squall {

/// GraphStorm's training options that set nothing here: the unneeded, the unbuilt and the renamed.
void declare_graphstorm_options(Options& options);

}  // namespace squall

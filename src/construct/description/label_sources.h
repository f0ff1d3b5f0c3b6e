#pragma once

#include "construct/description/spec.h"

namespace squall {

/// Adds to the `made_from` of each feature and label the other labels whose column it reads, and to
/// a feature's the other features of its table that share a column with it. That is so
/// that a job can refuse to predict a label from itself.
void note_label_sources(GraphSpec& spec);

}  // namespace squall

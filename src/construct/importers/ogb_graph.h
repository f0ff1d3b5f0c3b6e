#pragma once

#include "construct/assemble/resources.h"
#include "construct/importers/ogb_files.h"

namespace squall {

GraphSize size_of_graph(const OgbFiles& files);

/// GraphStorm's names for the columns.
inline constexpr const char *kOgbFeatures = "feat", *kOgbYears = "year", *kOgbLabels = "labels";

/// Reads an unpacked OGB data set. No reverse edges are added.
WholeGraph read_ogb_graph(Workspace& workspace, const OgbFiles& files);

}  // namespace squall

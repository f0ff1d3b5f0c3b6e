// Which nodes or edges each of a loader's steps takes. The `maker` must outlive the result.
#pragma once

#include "api/batch_maker.h"

namespace squall::api {

/// Collective, on the caller's group.
SeedSource node_seeds(const BatchMaker& maker, const NodeSeeds& seeds, const Order& order);
SeedSource link_seeds(const BatchMaker& maker, const LinkSeeds& seeds, const Order& order,
                      const std::vector<std::string>& splits);
SeedSource swept_seeds(const BatchMaker& maker, const std::string& type);

}  // namespace squall::api

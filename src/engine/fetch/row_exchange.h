// Rows that travel along a route, and their gradients that travel back.
#pragma once

#include <functional>

#include "engine/kernels/rows.h"
#include "engine/fetch/route.h"

namespace squall {

/// Gives `count` rows of `route.asked[rank][type]`, from `first` on, at one width for each type on
/// every rank.
using RowReader = std::function<RowView(int rank, int type, size_t first, size_t count)>;

/// Collective. By type, the rows of the nodes and bags that the route was made for. Those that this
/// rank answers for are not copied.
std::vector<RowView> pull_rows(Group& group, const Route& route, const RowReader& read);

/// Collective. The same, from a row for each asked node.
std::vector<RowView> pull_asked(Group& group, const Route& route, const AskedNodes& merged,
                                 const std::vector<Matrix>& rows);

/// Collective. Takes a gradient for each of the route's nodes and bags, and returns one for each
/// asked node, summed in rank order.
std::vector<RowView> push_rows(Group& group, const Route& route, const AskedNodes& merged,
                               const std::vector<RowView>& gradients);

}  // namespace squall

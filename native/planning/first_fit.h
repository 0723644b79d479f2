// Greedy placement: each item in turn takes the lowest gap among those placed before it.
#pragma once

#include <optional>

#include "planning/orders.h"

namespace tenure::planning {

// Pinned items go first, wherever they are in the order, and a group goes with its first item. Gives up when
// the budget passes `limit`.
std::optional<Offsets> first_fit(const Instance& instance, const Order& order, Budget& budget, int64_t limit);

}  // namespace tenure::planning

// Replays the items in order of time through the online allocator.
#pragma once

#include <optional>

#include "planning/orders.h"

namespace tenure::planning {

// `order` has the items by their first section. Each keeps clear of the places that are promised during its
// life: to pinned items, and to items that will come back from a gap. No hole has the shape of a group,
// so an instance with groups gets first fit, in the same order.
//
// An item that meets many promises is slow to place, so on such an input this gives up when the budget
// passes `limit` or `patience`.
std::optional<Offsets> best_fit(const Instance& instance, const Order& order, Budget& budget, int64_t limit);

}  // namespace tenure::planning

// Replays the items in order of time through the online allocator.
#pragma once

#include "planning/orders.h"

namespace tenure::planning {

// `order` has the items by their first section. Each keeps clear of the places that are promised during its
// life: to pinned items, and to items that will come back from a gap. No hole has the shape of a group,
// so an instance with groups gets first fit, in the same order.
Offsets best_fit(const Instance& instance, const Order& order, Budget& budget);

}  // namespace tenure::planning

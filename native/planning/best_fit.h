// Replays the items in order of time through the online allocator.
#pragma once

#include <optional>

#include "planning/orders.h"

namespace tenure::planning {

// `order` lists the items by their first section. Each item avoids the addresses that are reserved during its
// life, for pinned items and for items that will return from a gap. The allocator cannot place a rigid group,
// so an instance with groups gets first fit in the same order.
//
// An item that meets many reservations is slow to place, so this gives up when the budget passes `limit` or
// `patience`.
std::optional<Offsets> best_fit(const Instance& instance, const Order& order, Budget& budget, int64_t limit);

}  // namespace tenure::planning

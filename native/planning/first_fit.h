// Greedy placement: each item in turn takes the lowest gap among those placed before it.
#pragma once

#include <optional>

#include "planning/orders.h"

namespace tenure::planning {

// Pinned items go first, wherever they are in the order, and a group goes with its first item. Gives up when
// the budget passes `limit`, or `patience`.
std::optional<Offsets> first_fit(const Instance& instance, const Order& order, Budget& budget, int64_t limit);

// The same in near-linear time on any input. Where the taken addresses are scattered, it overlooks the
// narrowest gaps between them, and an item that finds no gap soon goes on top.
Offsets rough_first_fit(const Instance& instance, const Order& order, Budget& budget);

// The budget at which to give up a placer that slows down where thousands of scattered items are live at
// once.
int64_t patience(const Instance& instance, const Budget& budget);

}  // namespace tenure::planning

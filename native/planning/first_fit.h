// Greedy placement: each item in turn takes the lowest gap among those placed before it.
#pragma once

#include <optional>

#include "planning/orders.h"

namespace tenure::planning {

// Pinned items go first, wherever they are in the order, and a group goes with its first item. Gives up when
// the budget passes `limit`, or `patience`.
std::optional<Offsets> first_fit(const Instance& instance, const Order& order, Budget& budget, int64_t limit);

// Approximates first fit in near-linear time on any input. Where the taken addresses are fragmented, it
// overlooks the narrowest holes, and an item that finds no hole soon goes on top.
Offsets rough_first_fit(const Instance& instance, const Order& order, Budget& budget);

// First fit and best fit become quadratic where thousands of fragments are live at once. This returns the
// limit of the budget at which they give up, which is linear in the instance.
int64_t patience(const Instance& instance, const Budget& budget);

}  // namespace tenure::planning

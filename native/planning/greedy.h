// Greedy plans, each from one order of the items, in near-linear time.
#pragma once

#include <optional>

#include "planning/orders.h"

namespace tenure::planning {

// Returns the best plan of a few fixed orders, or the first that fits in `goal` bytes.
Offsets greedy(const Instance& instance, int64_t goal, Budget& budget);

// These give plans that meet every constraint, or give up when the budget passes `limit`.
std::optional<Offsets> from_the_bottom(const Instance& instance, const Order& order, Budget& budget,
                                       int64_t limit);
std::optional<Offsets> in_time_order(const Instance& instance, Budget& budget, int64_t limit);

// Takes the other plan unless it is higher, and returns whether it is lower.
bool keep_better(const Instance& instance, Offsets& best, std::optional<Offsets> other);

}  // namespace tenure::planning

// Greedy placement from the bottom up: each valley of the skyline takes the most urgent item that fits in it.
#pragma once

#include <optional>

#include "planning/orders.h"

namespace tenure::planning {

// Takes no notice of pins and groups, and counts gaps as live. Gives up when the budget passes `limit`.
std::optional<Offsets> fill_valleys(const Instance& instance, const Order& order, Budget& budget,
                                    int64_t limit);

}  // namespace tenure::planning

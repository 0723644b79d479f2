// Orders in which to offer items to a placer. No one order is good on every input.
#pragma once

#include <vector>

#include "planning/instance.h"
#include "planning/random.h"

namespace tenure::planning {

using Order = std::vector<int>;  // items, the most urgent first

// The priority of an item. Ties go to the longer item, and then to the larger.
enum class Key {
  kSize,
  kLength,
  kArea,
  kLoad,      // the load of the fullest section that the item crosses
  kLoadArea,  // the same, with ties to the larger area
  kLoadSize,  // the same, with ties to the larger size
  kStart,     // the earliest first, which is optimal if all are of one size
};

// `loads` gives each section's load for the keys that use one. It need not be the true load.
Order order_by(const Instance& instance, Key key, const std::vector<int64_t>& loads, Budget& budget);

// These list a plan's items from its top down, or from its bottom up.
Order downwards(const Instance& instance, const Offsets& offsets, Budget& budget);
Order upwards(const Instance& instance, const Offsets& offsets, Budget& budget);

// Moves each item later by a random number of places, up to `reach`.
Order shaken(const Order& order, int reach, Random& random, Budget& budget);

}  // namespace tenure::planning

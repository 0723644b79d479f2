#include "planning/greedy.h"

#include <numeric>

#include "planning/best_fit.h"
#include "planning/first_fit.h"
#include "planning/skyline.h"

namespace tenure::planning {
namespace {

// Once this many steps have been spent, no further order is tried.
constexpr int64_t kStepsForMoreOrders = 50'000'000;

// The skyline knows nothing of pins, gaps and groups. If there are any, first fit goes over its plan again.
bool needs_first_fit(const Instance& instance) {
  return !instance.pieces.empty() || instance.has_groups ||
         std::ranges::any_of(instance.items, &Item::pinned);
}

// Works as `from_the_bottom` does, but always returns a plan, even after a request to stop.
Offsets first_plan(const Instance& instance, const Order& order, Budget& budget) {
  Offsets skyline = *fill_valleys(instance, order, budget, Budget::kToTheEnd);
  if (!needs_first_fit(instance)) return skyline;
  const Order again = upwards(instance, skyline, budget);
  std::optional<Offsets> thorough = first_fit(instance, again, budget, Budget::kToTheEnd);
  return thorough ? std::move(*thorough) : rough_first_fit(instance, again, budget);
}

}  // namespace

std::optional<Offsets> from_the_bottom(const Instance& instance, const Order& order, Budget& budget,
                                       int64_t limit) {
  std::optional<Offsets> offsets = fill_valleys(instance, order, budget, limit);
  if (!offsets || !needs_first_fit(instance)) return offsets;
  return first_fit(instance, upwards(instance, *offsets, budget), budget, limit);
}

std::optional<Offsets> in_time_order(const Instance& instance, Budget& budget, int64_t limit) {
  Order order(instance.count());
  std::iota(order.begin(), order.end(), 0);
  return best_fit(instance, order, budget, limit);
}

bool keep_better(const Instance& instance, Offsets& best, std::optional<Offsets> other) {
  if (!other) return false;
  const int64_t saving = instance.bytes(best) - instance.bytes(*other);
  if (saving >= 0) best = std::move(*other);
  return saving > 0;
}

Offsets greedy(const Instance& instance, int64_t goal, Budget& budget) {
  const std::vector<int64_t> loads = instance.loads();
  const auto order = [&](Key key) { return order_by(instance, key, loads, budget); };
  const bool one_size =
      std::ranges::adjacent_find(instance.items, std::not_equal_to{}, &Item::size) == instance.items.end();
  const int64_t limit = budget.spent() + kStepsForMoreOrders;
  Offsets best = first_plan(instance, order(one_size ? Key::kStart : Key::kLoadArea), budget);
  for (const Key key : {Key::kArea, Key::kSize, Key::kLength}) {
    if (instance.bytes(best) <= goal || !budget.within(limit)) break;
    const auto place = key == Key::kSize ? first_fit : from_the_bottom;
    keep_better(instance, best, place(instance, order(key), budget, patience(instance, budget)));
  }
  return best;
}

}  // namespace tenure::planning

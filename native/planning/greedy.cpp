#include "planning/greedy.h"

#include <numeric>

#include "planning/best_fit.h"
#include "planning/first_fit.h"
#include "planning/skyline.h"

namespace tenure::planning {
namespace {

// An instance so large that one order takes this long gets no second.
constexpr int64_t kStepsForMoreOrders = 50'000'000;

// First fit slows down where thousands of scattered items are live at once. Past this, it is given up.
int64_t patience(const Instance& instance, const Budget& budget) {
  return budget.spent() + 100'000'000 + 2000 * (std::ssize(instance.items) + std::ssize(instance.pieces));
}

}  // namespace

std::optional<Offsets> one_by_one(const Instance& instance, const Order& order, Budget& budget,
                                  int64_t limit) {
  return first_fit(instance, order, budget, std::min(limit, patience(instance, budget)));
}

// The skyline knows nothing of pins, gaps and groups. If there are any, first fit goes over its plan again.
std::optional<Offsets> from_the_bottom(const Instance& instance, const Order& order, Budget& budget,
                                       int64_t limit) {
  std::optional<Offsets> offsets = fill_valleys(instance, order, budget, limit);
  const bool plain =
      instance.pieces.empty() && !instance.has_groups && std::ranges::none_of(instance.items, &Item::pinned);
  if (!offsets || plain) return offsets;
  return one_by_one(instance, upwards(instance, *offsets, budget), budget, limit);
}

Offsets in_time_order(const Instance& instance, Budget& budget) {
  Order order(instance.count());
  std::iota(order.begin(), order.end(), 0);
  return best_fit(instance, order, budget);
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
  std::optional<Offsets> first =
      from_the_bottom(instance, order(one_size ? Key::kStart : Key::kLoadArea), budget, Budget::kToTheEnd);
  Offsets best = first ? std::move(*first) : in_time_order(instance, budget);
  for (const Key key : {Key::kArea, Key::kSize, Key::kLength}) {
    if (instance.bytes(best) <= goal || !budget.within(limit)) break;
    const auto place = key == Key::kSize ? one_by_one : from_the_bottom;
    keep_better(instance, best, place(instance, order(key), budget, patience(instance, budget)));
  }
  return best;
}

}  // namespace tenure::planning

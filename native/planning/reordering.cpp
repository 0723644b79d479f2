#include "planning/reordering.h"

#include "planning/first_fit.h"
#include "planning/greedy.h"

namespace tenure::planning {
namespace {

constexpr Key kKeys[] = {Key::kLength, Key::kLoad, Key::kLoadArea, Key::kLoadSize,
                         Key::kArea,   Key::kSize, Key::kStart};
constexpr Key kLoadKeys[] = {Key::kLoad, Key::kLoad, Key::kLoadArea, Key::kLoadSize};

}  // namespace

Reordering::Reordering(const Instance& instance, Budget& budget, Random& random)
    : instance_(instance), budget_(budget), random_(random), loads_(instance.loads()), pressures_(loads_) {}

void Reordering::attempt(Offsets& best, int64_t goal, int64_t limit) {
  std::optional<Offsets> plan = next_plan(best, goal, limit);
  if (!plan) return;
  // Running first fit in the plan's order from the top down seldom makes it larger, and often smaller.
  // Project scheduling knows this as justification, or forward-backward improvement.
  const bool promising = (instance_.bytes(*plan) - goal) / 4 < instance_.bytes(best) - goal;
  for (int idle = 0; promising && idle < 2 && instance_.bytes(*plan) > goal && budget_.within(limit);) {
    std::optional<Offsets> turned =
        first_fit(instance_, downwards(instance_, *plan, budget_), budget_, limit);
    idle = keep_better(instance_, *plan, std::move(turned)) ? 0 : idle + 1;
  }
  keep_better(instance_, best, std::move(plan));
}

std::optional<Offsets> Reordering::next_plan(const Offsets& best, int64_t goal, int64_t limit) {
  const int64_t attempt = attempts_++, round = attempt / 3;
  if (attempt == 0) return best;
  if (attempt == 1) return in_time_order(instance_, budget_, limit);
  if (attempt % 3 == 0)
    return first_fit(instance_, jumbled(downwards(instance_, best, budget_)), budget_, limit);
  if (attempt % 3 == 1) return under_pressure(goal, limit);
  const Order order = order_by(instance_, kKeys[round % std::ssize(kKeys)], loads_, budget_);
  return from_the_bottom(instance_, round < std::ssize(kKeys) ? order : jumbled(order), budget_, limit);
}

// This is squeaky-wheel optimisation: the items of sections that overflowed in earlier attempts go first.
std::optional<Offsets> Reordering::under_pressure(int64_t goal, int64_t limit) {
  const Order order =
      order_by(instance_, kLoadKeys[random_.below(std::ssize(kLoadKeys))], pressures_, budget_);
  std::optional<Offsets> plan = from_the_bottom(instance_, order, budget_, limit);
  if (!plan) return plan;
  std::vector<int64_t> changes(instance_.sections + 1);
  for (int i = 0; i < instance_.count(); ++i) {
    const Item& item = instance_.items[i];
    const int64_t excess = std::clamp<int64_t>((*plan)[i] + item.size - goal / instance_.unit, 0, item.size);
    changes[item.hull.first] += excess;
    changes[item.hull.last] -= excess;
  }
  int64_t overflow = 0;
  for (int section = 0; section < instance_.sections; ++section) {
    overflow += changes[section];
    const int64_t memory = (pressures_[section] - loads_[section]) / 8 * 7;
    pressures_[section] = loads_[section] + std::min(memory + overflow, kNever / 4);
  }
  return plan;
}

Order Reordering::jumbled(const Order& order) {
  return shaken(order, instance_.count() >> (3 + random_.below(8)), random_, budget_);
}

}  // namespace tenure::planning

#include "planning/descent.h"

#include <numeric>

namespace tenure::planning {
namespace {

// Up to this many items, exact search does better than `Repair` and `Reordering`.
constexpr int kFewItems = 256;

}  // namespace

Descent::Descent(const Instance& instance, Offsets offsets, Budget& budget, Random& random)
    : instance_(instance),
      budget_(budget),
      random_(random),
      offsets_(std::move(offsets)),
      bytes_(instance.bytes(offsets_)),
      repair_(instance, budget, random),
      reordering_(instance, budget, random),
      stacking_(instance) {
  // Exact search starts with the charge of one descent, so that the cheaper methods run first.
  charges_[kSearch] = Exact::can_take(instance) ? int64_t{instance.count()} * instance.sections / 2 : kNever;
  // The cheaper methods do little for groups, so there the search runs first.
  if (instance.has_groups && Exact::can_take(instance)) charges_[kSearch] = 0;
  // On a large instance, one greedy order costs as much as many windows. So `Repair` gets several turns
  // first.
  if (!Exact::can_take(instance)) charges_[kReorder] = 200 * int64_t{instance.count()};
  if (instance.count() <= kFewItems && !instance.has_groups) charges_ = {0, kNever, kNever, 0};
  if (stacking_.done()) charges_[kStack] = kNever;
  budget.spend(100 + 4 * instance.count());
}

void Descent::step(int64_t goal, int64_t limit) {
  const auto method = static_cast<Method>(std::ranges::min_element(charges_) - charges_.begin());
  const int64_t start = budget_.spent(), before = bytes_;
  apply(method, goal, limit);
  bytes_ = instance_.bytes(offsets_);
  budget_.spend(10 + instance_.count());

  // Exact search is charged a quarter of its cost, since it is the method that can prove a plan optimal. A
  // method that has just improved the plan has its whole charge halved, and so runs again sooner.
  const int64_t cost = budget_.spent() - start;
  charges_[method] += method == kSearch ? cost / 4 : cost;
  if (bytes_ < before) charges_[method] /= 2;
  if (stacking_.done()) charges_[kStack] = kNever;
}

void Descent::apply(Method method, int64_t goal, int64_t limit) {
  if (method == kReorder) return reordering_.attempt(offsets_, goal, limit);
  if (method == kStack) {
    bound_ = std::max(bound_, stacking_.next_bound(goal, budget_, limit));
    return;
  }
  const int64_t target = instance_.has_groups ? bisect(goal) : choose_target(goal);
  if (method == kSearch && !search_) search_.emplace(instance_, budget_, random_);
  const Outcome outcome = method == kSearch ? search_->attempt(offsets_, target, limit)
                                            : repair_.attempt(offsets_, target, limit);
  if (outcome == Outcome::kImpossible) bound_ = std::max(bound_, next_size_above(target));
}

// Chooses the size for the next attempt. A target near the goal prunes hardest. A target just under the best
// plan is the only one whose failure proves that plan optimal. Targets between the two make progress when
// neither can be decided.
int64_t Descent::choose_target(int64_t goal) {
  const int64_t gap = bytes_ - goal, draw = targets_ < 6 ? targets_ % 2 : random_.below(8);
  ++targets_;
  if (draw == 0) return goal;
  if (draw == 2) return bytes_ - 1;
  int64_t target = goal;
  if (draw > 2)
    target = draw < 5 ? goal + (gap >> (1 + random_.below(10))) : bytes_ - (gap >> (1 + random_.below(5)));
  // The target is rounded to a whole unit. Otherwise only items with spare bytes could touch the top of the
  // arena, which is far harder to arrange.
  const int64_t unit = instance_.unit,
                rounded = std::min(align_up(target, unit, 0), (bytes_ - 1) / unit * unit);
  return rounded >= goal ? rounded : std::min(target, bytes_ - 1);
}

// With groups, the first plan is far from the best and the bound is often out of reach, so bisecting the size
// gains the most. A missed target may only have run out of work. So each round of bisection ends with an
// attempt at the goal or just under the best plan, and the next starts afresh.
int64_t Descent::bisect(int64_t goal) {
  if (middle_ && middle_ < bytes_) missed_ = middle_;
  missed_ = std::max(missed_, goal);
  if (bytes_ - missed_ > std::max((bytes_ - goal) / 16, instance_.unit))
    return middle_ = std::midpoint(missed_, bytes_);
  middle_ = missed_ = 0;
  return random_.below(2) ? goal : bytes_ - 1;
}

int64_t Descent::next_size_above(int64_t bytes) const {
  int64_t next = kNever;
  for (const Item& item : instance_.items) {
    next = std::min(next, (instance_.ceiling(item, bytes) + 1) * instance_.unit - item.spare);
  }
  return next;
}

}  // namespace tenure::planning

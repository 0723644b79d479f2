#include "planning/repair.h"

namespace tenure::planning {
namespace {

constexpr int kRun = 256;
constexpr int kNarrowestMargin = 12;
constexpr int kAttemptsPerWindow = 3;

}  // namespace

Repair::Repair(const Instance& instance, Budget& budget, Random& random)
    : instance_(instance),
      budget_(budget),
      random_(random),
      reaches_(instance.count() / kRun + 1),
      body_hulls_(body_hulls(instance)) {
  for (int i = 0; i < instance.count(); ++i) {
    reaches_[i / kRun] = std::max(reaches_[i / kRun], instance.items[i].hull.last);
  }
}

Outcome Repair::attempt(Offsets& offsets, int64_t bytes, int64_t limit) {
  const auto end_of = [&](int i) { return instance_.end_in_bytes(instance_.items[i], offsets[i]); };
  std::vector<std::pair<int64_t, int>> too_high;
  for (int i = 0; i < instance_.count(); ++i) {
    if (end_of(i) > bytes) too_high.emplace_back(end_of(i), i);
  }
  budget_.spend(2 * instance_.count());
  budget_.sort(too_high.begin(), too_high.end(), std::greater{});
  for (const auto& [end, i] : too_high) {
    if (end_of(i) <= bytes) continue;
    if (const Outcome outcome = lower(i, offsets, bytes, limit); outcome != Outcome::kFound) return outcome;
  }
  return Outcome::kFound;
}

// Items that cross the window's edges keep their offsets. So the window doubles until the search succeeds.
Outcome Repair::lower(int i, Offsets& offsets, int64_t bytes, int64_t limit) {
  const int widest = std::min(instance_.count(), Search::kMostItems) / 4;
  for (int margin = kNarrowestMargin; margin <= widest && budget_.within(limit); margin *= 2) {
    const Span window = window_around(body_hulls_[i], margin);
    const std::vector<int> members = items_meeting(window);
    if (std::ssize(members) > Search::kMostItems) break;
    const Instance held = excerpt(window, members, &offsets, bytes);
    Offsets found;
    for (const Item& item : held.items) found.push_back(offsets[item.source]);
    const Outcome outcome = search(held, bytes, limit, found);
    if (outcome == Outcome::kFound) {
      for (int k = 0; k < held.count(); ++k) offsets[held.items[k].source] = found[k];
      return outcome;
    }
    // A narrow window with nothing pinned is a relaxation. If it has no plan, neither has the whole instance.
    const Span core = window_around(body_hulls_[i], margin / 8);
    found.clear();
    if (search(excerpt(core, members, nullptr, bytes), bytes, limit, found) == Outcome::kImpossible)
      return Outcome::kImpossible;
  }
  return Outcome::kUndecided;
}

// Widens a hull by the starts of `margin` to 2 * `margin` items on each side.
Span Repair::window_around(Span hull, int margin) {
  const int before = instance_.first_from(hull.first) - margin - static_cast<int>(random_.below(margin));
  const int after = instance_.first_from(hull.last) + margin + static_cast<int>(random_.below(margin));
  return {before > 0 ? instance_.items[before].hull.first : 0,
          after < instance_.count() ? instance_.items[after].hull.first : instance_.sections};
}

std::vector<int> Repair::items_meeting(Span window) {
  std::vector<int> members;
  const int end = instance_.first_from(window.last);
  for (int begin = 0; begin < end && std::ssize(members) <= Search::kMostItems; begin += kRun) {
    if (reaches_[begin / kRun] <= window.first) continue;
    for (int i = begin; i < std::min(begin + kRun, end); ++i) {
      if (instance_.items[i].hull.meets(window)) members.push_back(i);
    }
    budget_.spend(kRun);
  }
  budget_.spend(end / kRun / 4);
  return members;
}

// Returns the instance of the members, clipped to the window. If `outside` is given, each body that crosses
// an edge is pinned at its offset there.
Instance Repair::excerpt(Span window, const std::vector<int>& members, const Offsets* outside,
                         int64_t bytes) {
  Instance excerpt;
  excerpt.unit = instance_.unit;
  const int64_t roof = (bytes + instance_.unit - 1) / instance_.unit;
  std::vector<Span> spans;
  for (const int i : members) {
    Item item = instance_.items[i];
    item.source = i;
    spans.clear();
    for (const Span span : instance_.spans(item)) {
      if (!span.meets(window)) continue;
      spans.push_back({std::max(span.first, window.first) - window.first,
                       std::min(span.last, window.last) - window.first});
    }
    if (outside && !window.holds(body_hulls_[i])) {
      // A pinned item may itself end above the target, and a later window will lower it. Here it is clipped
      // to the target, so that it does not make this window infeasible.
      item.pin = (*outside)[i];
      item.alignment = 1;
      item.group = kUngrouped;
      item.size = std::min(item.size, roof - item.pin);
      item.spare = std::max(item.spare, (item.pin + item.size) * instance_.unit - bytes);
    }
    if (!spans.empty() && item.size > 0) excerpt.add(item, spans);
    budget_.spend(10 + item.span_count);
  }
  excerpt.settle(budget_);
  return excerpt;
}

Outcome Repair::search(const Instance& excerpt, int64_t bytes, int64_t limit, Offsets& offsets) {
  if (!Exact::can_take(excerpt)) return Outcome::kUndecided;
  Exact search(excerpt, budget_, random_);
  Outcome outcome = Outcome::kUndecided;
  for (int k = 0; k < kAttemptsPerWindow && outcome == Outcome::kUndecided; ++k)
    outcome = search.attempt(offsets, bytes, limit);
  return outcome;
}

}  // namespace tenure::planning

#include "planning/stacking.h"

#include <algorithm>
#include <bit>
#include <numeric>

namespace tenure::planning {
namespace {

constexpr int kMostSections = 256;
constexpr size_t kMostItems = 20;  // The table has an entry for each subset.

// Finds the lowest stack of the items by dynamic programming over subsets. The lowest top of a set is the
// least, over its members, of that member's top when it rests on the lowest stack of the others. For example,
// two items of size 1 and alignment 4 have a load of 2, but their lowest stack ends at 5.
int64_t lowest_stack(const Instance& instance, const std::vector<Item>& items, Budget& budget,
                     int64_t limit) {
  std::vector<int64_t> tops(size_t{1} << items.size(), kNever);
  tops[0] = 0;
  int64_t least = kNever;
  for (size_t set = 1; set < tops.size(); ++set) {
    if (!budget.within(limit)) return 0;
    for (size_t rest = set; rest; rest &= rest - 1) {
      const int last = std::countr_zero(rest);
      const int64_t floor = tops[set ^ size_t{1} << last];
      if (floor == kNever) continue;
      const int64_t offset = items[last].rest_on(floor);
      if (offset < floor) continue;
      tops[set] = std::min(tops[set], offset + items[last].size);
      if (set + 1 == tops.size()) least = std::min(least, instance.end_in_bytes(items[last], offset));
    }
    budget.spend(3 * std::popcount(set));
  }
  return least;
}

}  // namespace

Stacking::Stacking(const Instance& instance) : instance_(instance) {
  if (std::ranges::none_of(instance.items,
                           [](const Item& item) { return item.pinned() || item.alignment > 1; }))
    return;
  const std::vector<int64_t> loads = instance.loads();
  std::vector<int> sections(instance.sections);
  std::iota(sections.begin(), sections.end(), 0);
  const auto fullest = sections.begin() + std::min(instance.sections, kMostSections);
  std::ranges::partial_sort(sections, fullest, {},
                            [&](int section) { return std::pair(-loads[section], section); });
  sections_.assign(std::reverse_iterator(fullest), sections.rend());
}

int64_t Stacking::next_bound(int64_t known, Budget& budget, int64_t limit) {
  const Span section{sections_.back(), sections_.back() + 1};
  sections_.pop_back();
  std::vector<Item> items;
  int64_t highest_pin = 0, at_worst = 0;
  for (const Item& item : instance_.items) {
    if (std::ranges::none_of(instance_.spans(item), [&](Span span) { return span.meets(section); })) continue;
    items.push_back(item);
    if (items.size() > kMostItems) break;
    highest_pin = std::max(highest_pin, item.pin);
    at_worst += item.size + item.alignment - 1;
  }
  budget.spend(instance_.count());
  if (items.size() > kMostItems || highest_pin + at_worst <= known / instance_.unit) return 0;
  return lowest_stack(instance_, items, budget, limit);
}

}  // namespace tenure::planning

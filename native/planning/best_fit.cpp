#include "planning/best_fit.h"

#include <set>
#include <tuple>

#include "planning/first_fit.h"

namespace tenure::planning {
namespace {

class Replay {
 public:
  Replay(const Instance& instance, Budget& budget)
      : instance_(instance), budget_(budget), offsets_(instance.count()) {
    for (int i = 0; i < instance.count(); ++i) {
      if (instance.items[i].pinned()) reserve(i, instance.items[i].pin);
    }
  }

  bool place(int i, int64_t limit) {
    const Item& item = instance_.items[i];
    if (item.pinned()) return true;
    advance_to(item.hull.first);
    // The reserved addresses are taken from the free list while this item is allocated, and then given back.
    std::vector<FreeList::Range> hidden;
    for (auto stay = reserved_.begin(); stay != reserved_.end() && stay->span.first < item.hull.last;
         ++stay) {
      if (!budget_.within(limit)) return false;
      const auto meets = [&](Span span) { return span.meets(stay->span); };
      if (std::ranges::any_of(instance_.spans(item), meets)) {
        for (const FreeList::Range piece : holes_.take(range(stay->item))) hidden.push_back(piece);
      }
      budget_.spend(60 + item.span_count);
    }
    budget_.spend(200 * std::ssize(hidden));
    const int64_t offset = holes_.allocate(item.size, item.alignment, item.phase);
    for (const FreeList::Range piece : hidden) holes_.release(piece);
    reserve(i, offset, 1);
    ends_.emplace(instance_.spans(item).front().last, i);
    budget_.spend(100);
    return true;
  }

  Offsets offsets() && { return std::move(offsets_); }

 private:
  struct Stay {
    Span span;
    int item;
    auto operator<=>(const Stay&) const = default;
  };

  FreeList::Range range(int i) const { return {offsets_[i], instance_.items[i].size}; }

  void reserve(int i, int64_t offset, int from_span = 0) {
    offsets_[i] = offset;
    for (const Span span : instance_.spans(instance_.items[i]).subspan(from_span))
      reserved_.insert({span, i});
  }

  // A stay is one span of an item. This frees the stays that have ended, and takes the reserved ones that are
  // due.
  void advance_to(int section) {
    for (; !ends_.empty() && ends_.begin()->first <= section; ends_.erase(ends_.begin())) {
      holes_.release(range(ends_.begin()->second));
    }
    for (; !reserved_.empty() && reserved_.begin()->span.first <= section;
         reserved_.erase(reserved_.begin())) {
      const auto [span, i] = *reserved_.begin();
      if (span.last <= section) continue;
      holes_.take(range(i));
      ends_.emplace(span.last, i);
    }
  }

  const Instance& instance_;
  Budget& budget_;
  Offsets offsets_;
  FreeList holes_;
  std::set<Stay> reserved_;             // the stays that have an address but have not begun
  std::set<std::pair<int, int>> ends_;  // when each stay that has begun ends, and its item
};

}  // namespace

std::optional<Offsets> best_fit(const Instance& instance, const Order& order, Budget& budget, int64_t limit) {
  if (instance.has_groups) return first_fit(instance, order, budget, limit);
  limit = std::min(limit, patience(instance, budget));
  Replay replay(instance, budget);
  for (const int i : order) {
    if (!replay.place(i, limit)) return std::nullopt;
  }
  return std::move(replay).offsets();
}

}  // namespace tenure::planning

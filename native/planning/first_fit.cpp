#include "planning/first_fit.h"

#include <algorithm>
#include <bit>
#include <memory>

#include "planning/groups.h"

namespace tenure::planning {
namespace {

struct Range {
  int64_t begin;
  int64_t end;
};

// Sorted ranges of addresses. Those that touch are merged, so a solid stack of any height is one range.
using Ranges = std::vector<Range>;

// Returns how many ranges had to move.
int64_t insert(Ranges& ranges, Range range) {
  const auto first = std::ranges::lower_bound(ranges, range.begin, {}, &Range::end);
  auto last = first;
  while (last != ranges.end() && last->begin <= range.end) ++last;
  const int64_t moved = last - first == 1 ? 0 : ranges.end() - last;
  if (first == last) {
    ranges.insert(first, range);
  } else {
    *first = {std::min(first->begin, range.begin), std::max(last[-1].end, range.end)};
    ranges.erase(first + 1, last);
  }
  return moved;
}

// Halves the number of ranges, by counting the narrowest gaps between them as taken.
void coarsen(Ranges& ranges) {
  std::vector<std::pair<int64_t, size_t>> gaps;
  const auto gap_below = [&](size_t k) { return std::pair(ranges[k].begin - ranges[k - 1].end, k); };
  for (size_t k = 1; k < ranges.size(); ++k) gaps.push_back(gap_below(k));
  const auto median = gaps.begin() + std::ssize(gaps) / 2;
  std::ranges::nth_element(gaps, median);
  size_t kept = 0;
  for (size_t k = 1; k < ranges.size(); ++k) {
    if (gap_below(k) >= *median) ranges[++kept].begin = ranges[k].begin;
    ranges[kept].end = ranges[k].end;
  }
  ranges.resize(kept + 1);
}

// Limits on the cost of finding a hole.
struct Care {
  size_t most_ranges;    // A longer list is coarsened.
  int64_t steps_a_list;  // After this many steps for each list that it reads, the item goes on top.
};

constexpr Care kThorough{SIZE_MAX, 1 << 20};
constexpr Care kRough{256, 128};
constexpr int64_t kMostSteps = 1 << 24;  // Without this, one item with many gaps could outlast a time limit.

// The addresses taken at each time, in a segment tree: level k cuts time into cells of 2^k sections. Cells
// longer than the longest item would never be whole, so those levels are left out.
class Occupancy {
 public:
  Occupancy(const Instance& instance, Care care, Budget& budget)
      : instance_(instance), care_(care), budget_(budget) {
    int longest = 1;
    for (const Item& item : instance.items) longest = std::max(longest, item.hull.length());
    levels_.resize(std::bit_width(static_cast<unsigned>(longest)));
    for (size_t k = 0; k < levels_.size(); ++k) levels_[k].resize((instance.sections >> k) + 1);
  }

  void take(const Item& item, int64_t offset) {
    const Range range{offset, offset + item.size};
    int64_t steps = 0;
    const auto add_to = [&](Ranges& ranges) {
      steps += 14 + insert(ranges, range) / 8;
      if (ranges.size() > care_.most_ranges) coarsen(ranges);
    };
    for_each_cell(item, [&](Cell& cell, bool whole) {
      add_to(cell.ever);
      if (whole) add_to(cell.throughout);
    });
    budget_.spend(steps);
  }

  int64_t lowest_gap(const Item& item, int64_t floor = 0) {
    cursors_.clear();
    for_each_cell(item, [&](const Cell& cell, bool whole) {
      const Ranges& ranges = whole ? cell.ever : cell.throughout;
      if (!ranges.empty()) cursors_.emplace_back(ranges);
    });
    int64_t offset = item.rest_on(floor), steps = 0;
    const int64_t most_steps = std::min(care_.steps_a_list * std::ssize(cursors_), kMostSteps);
    // This is a leapfrog join. Each list raises the offset past its ranges, until no list raises it.
    for (size_t k = 0, passed = 0; passed < cursors_.size(); k = k + 1 < cursors_.size() ? k + 1 : 0) {
      if (steps > most_steps && passed == 1) {
        offset = item.rest_on(std::max(offset, top()));
        break;
      }
      auto& ahead = cursors_[k];
      ++passed;
      steps += 2;
      for (; !ahead.empty() && ahead.front().begin < offset + item.size; ahead = ahead.subspan(1)) {
        ++steps;
        if (ahead.front().end <= offset) continue;
        offset = item.rest_on(ahead.front().end);
        passed = 1;
      }
    }
    budget_.spend(steps);
    return offset;
  }

 private:
  struct Cell {
    Ranges throughout;  // the addresses of the items whose spans have this cell in their canonical cover
    Ranges ever;        // those, and the addresses of the items that cover only a part of it
  };

  // Returns the highest end in the lists, above which everything is free.
  int64_t top() const {
    int64_t top = 0;
    for (const auto ahead : cursors_) top = ahead.empty() ? top : std::max(top, ahead.back().end);
    return top;
  }

  // Visits the fewest whole cells that make up each span, and the cells that its ends cut through.
  template <class Visit>
  void for_each_cell(const Item& item, Visit visit) {
    for (const Span span : instance_.spans(item)) {
      int left = span.first, right = span.last;
      for (int k = 0; k < static_cast<int>(levels_.size()); ++k, left /= 2, right /= 2) {
        std::vector<Cell>& cells = levels_[k];
        const bool cut_left = span.first % (1 << k), cut_right = span.last % (1 << k);
        if (cut_left) visit(cells[span.first >> k], false);
        if (cut_right && !(cut_left && span.first >> k == span.last >> k))
          visit(cells[span.last >> k], false);
        if (left < right && left % 2) visit(cells[left++], true);
        if (left < right && right % 2) visit(cells[--right], true);
      }
    }
  }

  const Instance& instance_;
  const Care care_;
  Budget& budget_;
  std::vector<std::vector<Cell>> levels_;
  std::vector<std::span<const Range>> cursors_;
};

// Each member in turn raises the body's offset to its own next hole, until all the members agree.
void place_body(const Instance& instance, std::span<const Bodies::Member> members, Occupancy& occupancy,
                Offsets& offsets) {
  int64_t offset = 0;
  for (size_t k = 0, passed = 0; passed < members.size(); k = (k + 1) % members.size()) {
    const auto [i, shift] = members[k];
    const int64_t lowest = occupancy.lowest_gap(instance.items[i], offset + shift) - shift;
    passed = lowest == offset ? passed + 1 : 1;
    offset = lowest;
  }
  for (const auto [i, shift] : members) occupancy.take(instance.items[i], offsets[i] = offset + shift);
}

std::optional<Offsets> place_all(const Instance& instance, const Order& order, Care care, Budget& budget,
                                 int64_t limit) {
  Occupancy occupancy(instance, care, budget);
  constexpr int64_t kUnplaced = -1;
  Offsets offsets(instance.count(), kUnplaced);
  const auto bodies = instance.has_groups ? std::make_unique<Bodies>(instance) : nullptr;
  for (const bool pinned : {true, false}) {
    for (const int i : order) {
      const Item& item = instance.items[i];
      if (item.pinned() != pinned) continue;
      if (!budget.within(limit)) return std::nullopt;
      if (!item.grouped()) {
        occupancy.take(item, offsets[i] = pinned ? item.pin : occupancy.lowest_gap(item));
      } else if (offsets[i] == kUnplaced) {
        place_body(instance, bodies->members(bodies->of(i)), occupancy, offsets);
      }
    }
  }
  return offsets;
}

}  // namespace

std::optional<Offsets> first_fit(const Instance& instance, const Order& order, Budget& budget,
                                 int64_t limit) {
  return place_all(instance, order, kThorough, budget, std::min(limit, patience(instance, budget)));
}

Offsets rough_first_fit(const Instance& instance, const Order& order, Budget& budget) {
  return *place_all(instance, order, kRough, budget, Budget::kToTheEnd);
}

int64_t patience(const Instance& instance, const Budget& budget) {
  return budget.spent() + 100'000'000 + 2000 * (std::ssize(instance.items) + std::ssize(instance.pieces));
}

}  // namespace tenure::planning

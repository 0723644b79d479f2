// The solver's normal form of a problem, which compilers call buffer assignment and the literature calls
// dynamic storage allocation. Each item needs an offset, and two items that are live together must not
// overlap.
//
// Time is compressed into sections, which are the maximal cliques of the interval graph, and sizes are
// divided by a common unit. For example, items of 32, 64 and 32 bytes that are live over [0, 5), [3, 9) and
// [7, 12) have two sections, {first, second} and {second, third}. Their spans become [0, 1), [0, 2) and [1,
// 2), and their sizes 1, 2 and 1 units of 32 bytes.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "planning/budget.h"
#include "planning/free_list.h"

namespace tenure::planning {

inline constexpr int64_t kUnpinned = -1;
inline constexpr int kUngrouped = -1;
inline constexpr int64_t kNever = INT64_MAX;  // higher than any offset

// The problem as Python states it. Item owners[k] is live over the times [lowers[k], uppers[k]).
// Owners ascend, and so do the spans of each. An offset must be `phase` more than a multiple of `alignment`.
//
// The last items may form rigid groups, and have one entry each in `groups` and `shifts`. Within a group, an
// item's offset less its shift is the same for all. The items agree in their alignments and phases, do not
// collide, and are neither pinned nor empty.
struct Columns {
  std::vector<int64_t> sizes, alignments, phases, pins;
  std::vector<int64_t> owners, lowers, uppers;
  std::vector<int64_t> groups{}, shifts{};
};

// A span holds the sections from `first` up to, but not including, `last`.
struct Span {
  int first;
  int last;

  int length() const { return last - first; }
  bool meets(Span other) const { return first < other.last && other.first < last; }
  bool holds(Span other) const { return first <= other.first && other.last <= last; }
  Span with(Span other) const { return {std::min(first, other.first), std::max(last, other.last)}; }
  auto operator<=>(const Span&) const = default;
};

struct Item {
  Span hull;  // from its first section to its last, gaps included
  int64_t size;
  int64_t spare;  // the bytes by which its size was rounded up; they may stick out of the arena's top
  int64_t alignment;
  int64_t phase;
  int64_t pin;
  int64_t shift;  // within its group
  int group = kUngrouped;
  int source;      // its index in what the instance was made from
  int first_span;  // where its spans start in Instance::pieces, if it has gaps
  int span_count;

  bool pinned() const { return pin != kUnpinned; }
  bool grouped() const { return group != kUngrouped; }
  bool plain() const { return alignment == 1 && !pinned() && span_count == 1; }

  // Returns the lowest aligned offset at or above `floor`. A pinned item returns its pin, which may be lower.
  int64_t rest_on(int64_t floor) const { return pinned() ? pin : align_up(floor, alignment, phase); }
  // Returns the highest aligned offset at or below `roof`, which must be at least `rest_on(0)`.
  int64_t hang_from(int64_t roof) const { return pinned() ? pin : roof - (roof - phase) % alignment; }
};

using Offsets = std::vector<int64_t>;  // one for each item, in units

// Two items conflict exactly if they share a section.
struct Instance {
  int64_t unit = 1;  // in bytes
  int sections = 0;
  bool has_groups = false;
  std::vector<Item> items;  // sorted by hull; none is empty or never live
  std::vector<Span> pieces;

  // The first item that starts in this section or later.
  int first_from(int section) const {
    const auto starts = [](const Item& item) { return item.hull.first; };
    return static_cast<int>(std::ranges::lower_bound(items, section, {}, starts) - items.begin());
  }

  int count() const { return static_cast<int>(items.size()); }
  std::span<const Span> spans(const Item& item) const {
    return item.span_count == 1 ? std::span(&item.hull, 1)
                                : std::span(&pieces[item.first_span], item.span_count);
  }
  int64_t end_in_bytes(const Item& item, int64_t offset) const {
    return (offset + item.size) * unit - item.spare;
  }
  // An item's ceiling is the highest end, in units, with which it fits in an arena of `bytes`.
  int64_t ceiling(const Item& item, int64_t bytes) const { return (bytes + item.spare) / unit; }

  int64_t bytes(const Offsets& offsets) const;
  std::vector<int64_t> loads() const;  // the units live in each section
  int64_t lower_bound() const;         // in bytes

  // Appends an item. Until `settle` has run, its spans count ticks of any clock that starts at 0.
  void add(Item item, std::span<const Span> live);
  // Turns ticks into sections, and sorts the items.
  void settle(Budget& budget);
};

// The result is the same if the rows are shuffled, time is stretched or all bytes are scaled.
Instance make_instance(const Columns& columns, Budget& budget);

// An instance and its mirror image in time have the same plans. This keeps whichever sorts first, so that
// reversing the input does not change the result.
void choose_direction(Instance& instance, Budget& budget);

}  // namespace tenure::planning

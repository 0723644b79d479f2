#include "planning/packing.h"

#include <algorithm>

namespace tenure::planning {
namespace {

constexpr uint64_t bit(int i) { return uint64_t{1} << i % 64; }

}  // namespace

Packing::Packing(const Instance& instance, Rules rules)
    : instance_(instance),
      items_(instance.items),
      rules_(rules),
      words_((instance.count() + 63) / 64),
      live_(instance.sections * words_),
      neighbours_(instance.count() * words_),
      pins_(instance.count()),
      starts_(instance.sections + 1),
      oldest_(instance.sections),
      ceilings_(instance.count()),
      room_(instance.sections),
      waiting_(words_),
      lowest_(instance.count(), -1),
      deferred_(instance.count()),
      floors_(instance.sections),
      loads_(instance.loads()),
      crossing_(instance.sections + 1),
      waiting_count_(instance.count()),
      offsets_(instance.count()),
      late_(instance.count() + 1),
      failures_(instance.sections) {
  for (int section = 0; section <= instance.sections; ++section)
    starts_[section] = instance.first_from(section);
  for (int i = instance.count() - 1; i >= 0; --i) {
    const Item& item = items_[i];
    waiting_[i / 64] |= static_cast<int64_t>(bit(i));
    waiting_with_gaps_ += item.span_count > 1;
    if (!std::has_single_bit(static_cast<uint64_t>(item.alignment))) step_weight_ = 3;
    for (int section = item.hull.first; section < item.hull.last; ++section) {
      oldest_[section] = i;
      crossing_[section] += section > item.hull.first;
    }
    for (const Span span : instance.spans(item)) {
      for (int section = span.first; section < span.last; ++section)
        live_[section * words_ + i / 64] |= bit(i);
    }
    steps_ += 20 + item.hull.length();
  }
  find_neighbours();
}

// Two spans meet exactly if one holds the first section of the other.
void Packing::find_neighbours() {
  std::vector<uint64_t> met(words_);
  for (int i = 0; i < instance_.count(); ++i) {
    const std::span<const Span> spans = instance_.spans(items_[i]);
    std::ranges::fill(met, 0);
    for (const Span span : spans) {
      for (int word = 0; word < words_; ++word) met[word] |= live_[span.first * words_ + word];
    }
    steps_ += (std::ssize(spans) - 1) * words_ / 4;
    for_each(met.data(), oldest_[spans.front().first], starts_[spans.back().first + 1], [&](int j) {
      if (i == j) return;
      neighbours_[i * words_ + j / 64] |= bit(j);
      neighbours_[j * words_ + i / 64] |= bit(i);
    });
  }
  std::vector<std::pair<int64_t, int>> pinned;
  for (int i = 0; i < instance_.count(); ++i) {
    if (items_[i].pinned()) pinned.emplace_back(items_[i].pin, i);
  }
  std::ranges::sort(pinned);
  for (const auto& [pin, i] : pinned) {
    for_each_neighbour(i, [&, i = i](int j) {
      if (!items_[j].pinned()) pins_[j].push_back(i);
    });
  }
}

bool Packing::restart(int64_t bytes) {
  undo(0);
  std::ranges::fill(room_, bytes / instance_.unit);
  begin_move({0, instance_.sections});
  for (int i = 0; i < instance_.count(); ++i) {
    ceilings_[i] = instance_.ceiling(items_[i], bytes);
    if (ceilings_[i] > bytes / instance_.unit) {
      for (const Span span : instance_.spans(items_[i]))
        std::fill_n(&room_[span.first], span.length(), ceilings_[i]);
    }
    if (!lift(i, 0)) return false;
  }
  steps_ += 6 * instance_.count();
  return check_lifted();
}

bool Packing::place(int i, const Valley& valley) {
  const Item& item = items_[i];
  offsets_[i] = item.rest_on(valley.height);
  const int64_t top = offsets_[i] + item.size;
  begin_move(item.hull);
  set(waiting_[i / 64], waiting_[i / 64] & static_cast<int64_t>(~bit(i)));
  set(waiting_count_, waiting_count_ - 1);
  if (item.span_count > 1) set(waiting_with_gaps_, waiting_with_gaps_ - 1);
  for (int section = item.hull.first + 1; section < item.hull.last; ++section) {
    set(crossing_[section], crossing_[section] - 1);
  }
  for (const Span span : instance_.spans(item)) {
    for (int section = span.first; section < span.last; ++section) {
      set(floors_[section], top);
      set(loads_[section], loads_[section] - item.size);
    }
  }
  bool possible = true;
  for_each_neighbour(i, [&](int j) {
    if (deferred_[j] && !slides_over(i, j)) set(deferred_[j], false);
    possible = possible && lift(j, top);
  });
  return possible && check_lifted();
}

bool Packing::defer(int i, const Valley& valley) {
  begin_move(items_[i].hull);
  set(deferred_[i], true);
  // The item must lie at least as high as the lowest top that a neighbour could have. That bound uses only
  // the valley and its walls, so that the conflict set of a later failure need not include other sections.
  int64_t lowest_support = kNever;
  for_each_neighbour(i, [&](int j) {
    if (slides_over(j, i)) return;
    const Item& support = items_[j];
    int64_t floor = valley.height;
    if (support.hull.first < valley.span.first) floor = wall_before(valley.span);
    if (support.hull.last > valley.span.last) floor = std::max(floor, wall_after(valley.span));
    lowest_support = std::min(lowest_support, support.rest_on(floor) + support.size);
  });
  return lowest_support != kNever && lift(i, lowest_support) && check_lifted();
}

// No item can rest on the valley's floor. So the lowest item within it rests on an item that crosses a wall,
// and all of them lie at or above the rim.
bool Packing::seal(const Valley& valley) {
  begin_move(valley.span);
  bool possible = valley.rim != kNever;
  for_each_starting_in(valley.span, [&](int i) {
    if (!possible || !lies_in(i, valley)) return;
    const bool has_room = deferred_[i] && items_[i].rest_on(valley.height) + items_[i].size <= valley.rim;
    possible = !(rules_.wasted_room && has_room) && lift(i, valley.rim);
  });
  if (!possible) return false;
  for (int section = valley.span.first; section < valley.span.last; ++section) {
    if (floors_[section] == valley.height) set(floors_[section], valley.rim);
  }
  return check_lifted();
}

void Packing::undo(size_t mark) {
  steps_ += static_cast<int64_t>(trail_.size() - mark);
  for (; trail_.size() > mark; trail_.pop_back()) *trail_.back().first = trail_.back().second;
}

int64_t Packing::floor_under(int i) const {
  int64_t floor = 0;
  for (const Span span : instance_.spans(items_[i])) {
    for (int section = span.first; section < span.last; ++section) floor = std::max(floor, floors_[section]);
  }
  return floor;
}

Valley Packing::scattered_valley() {
  Valley valley{{0, instance_.sections}, kNever, kNever, true};
  for (int section = 0; section < instance_.sections; ++section) {
    if (loads_[section] == 0 || floors_[section] == valley.height) continue;
    valley.rim = std::min(valley.rim, std::max(valley.height, floors_[section]));
    valley.height = std::min(valley.height, floors_[section]);
  }
  for_each_starting_in(valley.span, [&](int i) { steps_ += items_[i].hull.length() / 4; });
  steps_ += instance_.sections;
  return valley;
}

// Returns whether `inner`, lying beneath `outer`, could swap places with it. If that holds for all the items
// beneath `outer`, then `outer` could lie on the floor, and the first branch has covered that plan. So such
// an item does not count as the support that a deferred item needs. The rule also orders identical items.
bool Packing::slides_over(int inner, int outer) const {
  const Item &a = items_[inner], &b = items_[outer];
  if (!rules_.sliding || !b.hull.holds(a.hull) || ceilings_[inner] < ceilings_[outer]) return false;
  if (a.plain() && b.plain()) return true;
  if (a.pinned() || b.pinned() || a.span_count > 1 || b.span_count > 1) return false;
  const bool twins = a.hull == b.hull && a.size == b.size;
  return a.alignment == b.alignment && a.phase == b.phase && (twins || b.size % a.alignment == 0);
}

void Packing::begin_move(Span span) {
  conflict_ = span;
  lifted_span_ = {instance_.sections, 0};
  lifted_to_ = 0;
}

bool Packing::lift(int i, int64_t floor) {
  if (lowest_[i] >= floor) return true;
  const Item& item = items_[i];
  int64_t offset = item.rest_on(floor);
  for (const int j : pins_[i]) {
    if (items_[j].pin >= offset + item.size) break;
    offset = std::max(offset, item.rest_on(items_[j].pin + items_[j].size));
    ++steps_;
  }
  if (offset < floor || offset + item.size > ceilings_[i]) {
    ++failures_[std::max(item.hull.first, conflict_.first)];
    return false;
  }
  set(lowest_[i], offset);
  lifted_span_ = lifted_span_.with(item.hull);
  lifted_to_ = std::max(lifted_to_, offset);
  return true;
}

bool Packing::check_lifted() {
  if (!rules_.overload) return true;
  steps_ += std::max(lifted_span_.length(), 0) / 2;
  for (int section = lifted_span_.first; section < lifted_span_.last; ++section) {
    if (!fits(section)) return false;
  }
  return true;
}

// This is the overload check of single-machine scheduling, with lower bounds for release times. It stacks the
// section's waiting items against the ceiling, and calls the bottom of that stack the level. An item is late
// if its lower bound is above the level. The others drop out of the stack, which raises the level. The
// section is overloaded if a stack remains whose items are all late.
//
// For example, take a ceiling of 10 and items of sizes 2, 3 and 4 with bounds 0, 4 and 4. The level is 1, so
// the first item drops out. The level becomes 3, and both others are late: they need 7 units above 4.
bool Packing::fits(int section) {
  int64_t level = room_[section] - loads_[section], dropped = 0;
  if (level >= lifted_to_) return true;
  int count = 0;
  const auto sort_out = [&](int i) {
    const bool late = lowest_[i] > level;
    late_[count] = i;
    count += late;
    dropped += late ? 0 : items_[i].size;
  };
  for_each_live_in(section, sort_out);
  while (count > 0 && dropped > 0) {
    level += std::exchange(dropped, 0);
    if (level >= lifted_to_) return true;  // Above that, nothing has changed since the last check.
    steps_ += count;
    for (const int i : std::span(late_).first(std::exchange(count, 0))) sort_out(i);
  }
  if (count == 0) return true;
  ++failures_[section];
  conflict_ = conflict_.with(basin(section, level, std::span(late_).first(count)));
  return false;
}

// Explains an overload for backjumping. It returns the sections whose floors keep the late items above the
// level, which reach to the first higher floor on each side.
Span Packing::basin(int section, int64_t level, std::span<const int> late) const {
  Span basin{section, section + 1}, reach = basin;
  // A pin or an alignment can lift an item above the level from a lower floor. Then its whole hull counts.
  bool may_have_jumped = false;
  for (const int i : late) {
    reach = reach.with(items_[i].hull);
    may_have_jumped |= items_[i].alignment > 1 || !pins_[i].empty();
  }
  if (may_have_jumped) return reach;
  while (basin.first > reach.first && floors_[basin.first] <= level) --basin.first;
  while (basin.last < reach.last && floors_[basin.last - 1] <= level) ++basin.last;
  return basin;
}

}  // namespace tenure::planning

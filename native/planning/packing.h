// The state of the exact search, with its constraint propagation and its trail for undoing.
//
// Items are placed from the bottom up, and those not placed yet are waiting. The floor of a section is the
// top of what has been placed in it, and the floors together form a skyline. Each waiting item has a lower
// bound on its offset, which rises as its neighbours in the interference graph are placed.
//
// For example, after A and B have been placed over these five sections:
//
//   height 3   A A . . .
//   height 2   A A . . B
//   height 1   A A . . B
//   section    0 1 2 3 4
//
// sections 2 and 3 form a valley of height 0. If waiting items cross both of its ends, its walls are 3 and 2,
// and its rim is 2. Only an item whose span lies within the valley can rest on its floor.
#pragma once

#include <bit>
#include <utility>
#include <vector>

#include "planning/instance.h"

namespace tenure::planning {

// The pruning rules. None changes the answer, so the tests switch each off and expect the same sizes.
struct Rules {
  // Fail when the items that must lie above some level of a section do not fit between it and the ceiling.
  bool overload = true;
  // Break a symmetry: an item can swap places with a stack beneath it that lies within its span.
  bool sliding = true;
  // Never seal a space in which a deferred item fits, since the branch that placed it there dominates.
  bool wasted_room = true;
  // On a failure, skip the alternatives to the choices that had no part in it.
  bool backjumping = true;
};

// A valley is a run of sections with one floor. At each end, either the floor steps up or no waiting item
// crosses.
struct Valley {
  Span span;
  int64_t height;
  int64_t rim;  // the lower of its walls, or kNever
  // An item with gaps can straddle a hill. While one waits, the only valley is all the lowest sections.
  bool scattered;
};

// Each waiting item will lie above all the placed items that it meets. The search branches on one item:
// either no waiting item goes beneath it, so that it can drop to the floor (`place`), or some waiting item
// does (`defer`).
//
// A move returns false if no plan can follow. `conflict` then holds the sections whose state shows that.
class Packing {
 public:
  Packing(const Instance& instance, Rules rules);

  // Takes every item out, and sets the size of the arena.
  bool restart(int64_t bytes);
  bool place(int i, const Valley& valley);
  // Call this only after placing the item here has failed, which the sliding and wasted-room rules assume.
  bool defer(int i, const Valley& valley);
  // Raises the floor of a valley that has no candidates to its rim, and so leaves that space empty.
  bool seal(const Valley& valley);

  size_t mark() const { return trail_.size(); }
  void undo(size_t mark);

  // Calls `visit` with each valley until it returns false.
  template <class Visit>
  void for_each_valley(Visit visit);
  // Whether the item, if it is waiting, may go on the valley's floor.
  bool is_candidate(int i, const Valley& valley) const {
    return lies_in(i, valley) && !deferred_[i] && lowest_[i] <= items_[i].rest_on(valley.height);
  }
  template <class Visit>
  void for_each_starting_in(Span span, Visit visit) {
    for_each(nullptr, starts_[span.first], starts_[span.last], visit);
  }
  template <class Visit>
  void for_each_live_in(int section, Visit visit) {
    for_each(&live_[section * words_], oldest_[section], starts_[section + 1], visit);
  }

  bool complete() const { return waiting_count_ == 0; }
  const Offsets& offsets() const { return offsets_; }
  int64_t slack(int section) const { return room_[section] - floors_[section] - loads_[section]; }
  // A wall is the floor just outside a span if a waiting item crosses that end, and otherwise kNever.
  int64_t wall_before(Span span) const { return crossing_[span.first] ? floors_[span.first - 1] : kNever; }
  int64_t wall_after(Span span) const { return crossing_[span.last] ? floors_[span.last] : kNever; }

  Span conflict() const { return conflict_; }
  int64_t failures(int section) const { return failures_[section]; }  // so far, restarts included
  int64_t take_steps() { return std::exchange(steps_, 0) * step_weight_; }

 private:
  // Visits the waiting items from `begin` up to `end` whose bits are set in `row`, if there is one.
  template <class Visit>
  void for_each(const uint64_t* row, int begin, int end, Visit visit);
  template <class Visit>
  void for_each_neighbour(int i, Visit visit) {
    for_each(&neighbours_[i * words_], oldest_[items_[i].hull.first], starts_[items_[i].hull.last], visit);
  }

  void find_neighbours();
  void set(int64_t& cell, int64_t value) { trail_.emplace_back(&cell, std::exchange(cell, value)); }
  bool lies_in(int i, const Valley& valley) const {
    return valley.scattered ? floor_under(i) == valley.height : valley.span.holds(items_[i].hull);
  }
  int64_t floor_under(int i) const;
  Valley scattered_valley();
  bool slides_over(int inner, int outer) const;
  void begin_move(Span span);
  bool lift(int i, int64_t floor);
  bool check_lifted();
  bool fits(int section);
  Span basin(int section, int64_t level, std::span<const int> late) const;

  const Instance& instance_;
  const std::vector<Item>& items_;
  const Rules rules_;
  const int words_;  // the length of a bitset of items

  std::vector<uint64_t> live_;          // for each section, the bitset of its items
  std::vector<uint64_t> neighbours_;    // for each item, the set of those that it meets
  std::vector<std::vector<int>> pins_;  // for each free item, the pinned among those, lowest first
  std::vector<int> starts_;             // for each section, the first item that starts there or later
  std::vector<int> oldest_;             // for each section, the first item whose hull holds it

  std::vector<int64_t> ceilings_;  // for each item, the highest end that it may have
  std::vector<int64_t> room_;      // for each section, the highest ceiling in it

  // Changes to these go through `set`, so that they can be undone.
  std::vector<int64_t> waiting_;   // a bitset of items
  std::vector<int64_t> lowest_;    // for each item, a bound on its offset
  std::vector<int64_t> deferred_;  // for each item, whether a waiting item has to go beneath it
  std::vector<int64_t> floors_;
  std::vector<int64_t> loads_;     // for each section, the total size of its waiting items
  std::vector<int64_t> crossing_;  // for each section, how many waiting hulls cross its start
  int64_t waiting_count_;
  int64_t waiting_with_gaps_ = 0;
  std::vector<std::pair<int64_t*, int64_t>> trail_;

  Offsets offsets_;
  Span lifted_span_{};     // in this move, the sections of the items whose bounds rose
  int64_t lifted_to_ = 0;  // and the highest of those bounds
  Span conflict_{};
  std::vector<int> late_;
  std::vector<int64_t> failures_;
  int64_t steps_ = 0;
  int64_t step_weight_ = 1;  // Steps count for more if aligning takes a division.
};

template <class Visit>
void Packing::for_each(const uint64_t* row, int begin, int end, Visit visit) {
  int64_t steps = 0;
  for (int word = begin / 64; word * 64 < end; ++word, ++steps) {
    uint64_t bits = static_cast<uint64_t>(waiting_[word]) & (row ? row[word] : ~uint64_t{0});
    if (word == begin / 64) bits &= ~uint64_t{0} << begin % 64;
    if (word == end / 64) bits &= ~(~uint64_t{0} << end % 64);
    for (; bits; bits &= bits - 1, ++steps) visit(word * 64 + std::countr_zero(bits));
  }
  steps_ += steps;
}

template <class Visit>
void Packing::for_each_valley(Visit visit) {
  if (waiting_with_gaps_) return void(visit(scattered_valley()));
  steps_ += instance_.sections / 2;
  for (Span run{0, 1}; run.first < instance_.sections; run = {run.last, run.last + 1}) {
    if (loads_[run.first] == 0) continue;
    const int64_t height = floors_[run.first];
    while (wall_after(run) == height) ++run.last;
    const int64_t rim = std::min(wall_before(run), wall_after(run));
    if (rim > height && !visit(Valley{run, height, rim, false})) return;
  }
}

}  // namespace tenure::planning

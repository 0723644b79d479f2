// Decides whether a plan of a given size exists, by depth-first search with conflict-directed backjumping.
// `Packing` defines the moves.
//
// Run times are heavy-tailed: of two branching heuristics, one may finish a thousand times sooner. So the
// search restarts often. Each attempt draws its heuristics at random, and its limit on failures follows
// Luby's sequence.
#pragma once

#include <array>

#include "planning/orders.h"
#include "planning/packing.h"
#include "planning/restarts.h"

namespace tenure::planning {

class Search {
 public:
  // Its memory, and the time of one descent, grow with the square of the instance.
  static constexpr int kMostItems = 4096;
  static bool can_take(const Instance& instance) {
    return instance.count() <= kMostItems && instance.sections <= 2 * kMostItems;
  }

  Search(const Instance& instance, Budget& budget, Random& random, Rules rules = {});

  // Makes one more attempt, which ends early if the budget passes `limit`.
  Outcome attempt(int64_t bytes, int64_t limit);

  // This is valid after kFound.
  const Offsets& offsets() const { return packing_.offsets(); }

 private:
  // The variable ordering. Each takes the section with the fewest candidates: kLowest among the lowest
  // valleys, and kAny among all. kTroubled divides by the section's past failures, as dom/wdeg does, and
  // kLowAndTroubled also multiplies by the valley's height.
  enum class Focus { kLowest, kAny, kTroubled, kLowAndTroubled };

  static constexpr int kSeal = -1;

  struct Move {
    Valley valley;
    int item;  // or kSeal
  };

  struct Frame {
    Move move;
    size_t mark;
    Span changes;  // the sections whose state the move changed
    Span reasons;  // the conflict set: the sections on which the move and its failures depend
    bool last_branch;
  };

  void draw_style();
  Move choose_move();
  bool count_candidates(const Valley& valley);
  int choose_item(const Valley& valley, int section);
  bool make(Move move);
  bool backtrack();

  const Instance& instance_;
  const Rules rules_;
  Budget& budget_;
  Random& random_;
  Packing packing_;
  std::vector<int64_t> loads_;
  std::array<Order, 6> orders_;  // by Key, each made when first drawn

  int64_t attempts_ = 0;
  int64_t failures_left_ = 0;
  int64_t height_ = 0;  // of the arena, in units
  Focus focus_ = Focus::kAny;
  bool hug_walls_ = false;
  std::vector<int> ranks_;
  std::vector<int> candidates_;  // for each section
  std::vector<Frame> frames_;
};

}  // namespace tenure::planning

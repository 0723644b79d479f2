// Exact search for a plan of a given size.
//
// Run times are heavy-tailed: of two ways to branch, one may finish a thousand times sooner. So the search
// starts afresh again and again, each time in a style drawn at random, and with a growing allowance of
// failures.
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

  // After kFound.
  const Offsets& offsets() const { return packing_.offsets(); }

 private:
  // Which section to fill next. Each takes the one with the fewest candidates, weighed in its own way.
  enum class Focus { kLowest, kAny, kTroubled, kLowAndTroubled };

  static constexpr int kSeal = -1;

  struct Move {
    Valley valley;
    int item;  // or kSeal
  };

  struct Frame {
    Move move;
    size_t mark;
    Span changes;
    Span reasons;  // the sections on which the move, and the failure of its first branch, depend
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

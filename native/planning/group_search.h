// Exact search for a plan of a given size, when some items form rigid groups.
//
// Two groups can interlock, each above the other at some time, so a plan cannot be built from the bottom up
// as `Search` builds it. Here every body lies as low as the choices so far allow. The search takes two that
// collide, and decides which one gives way.
#pragma once

#include "planning/precedences.h"
#include "planning/random.h"
#include "planning/restarts.h"

namespace tenure::planning {

class GroupSearch {
 public:
  // Its memory grows with the square of the instance, and the time of one descent faster still.
  static constexpr int kMostItems = 1024;

  GroupSearch(const Instance& instance, Budget& budget, Random& random);

  // Makes one more attempt, which ends early if the budget passes `limit`. `guide` is empty, or a plan that
  // is too large. Half of the attempts first try the side of each disjunction that it takes.
  Outcome attempt(int64_t bytes, int64_t limit, const Offsets& guide);

  // This is valid after kFound.
  Offsets offsets() const;

 private:
  static constexpr int kNoCollision = -1;

  struct Frame {
    int arc;
    size_t mark;
  };

  int choose_collision();
  int choose_side(int arc, const Offsets* guide) const;

  const Instance& instance_;
  Budget& budget_;
  Random& random_;
  const Bodies bodies_;
  Precedences precedences_;
  int64_t attempts_ = 0;
  std::vector<int64_t> priorities_;  // for each body, drawn anew for each attempt
};

}  // namespace tenure::planning

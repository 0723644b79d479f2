// Large-neighbourhood search. For each item that ends above the target, it takes a window of time around the
// item, pins the items that cross the window's edges, and places the others again by exact search.
#pragma once

#include "planning/exact.h"

namespace tenure::planning {

class Repair {
 public:
  Repair(const Instance& instance, Budget& budget, Random& random);

  // The offsets stay valid, and the plan never grows. kImpossible is a proof for the whole instance.
  Outcome attempt(Offsets& offsets, int64_t bytes, int64_t limit);

 private:
  Outcome lower(int i, Offsets& offsets, int64_t bytes, int64_t limit);
  Span window_around(Span hull, int margin);
  std::vector<int> items_meeting(Span window);
  Instance excerpt(Span window, const std::vector<int>& members, const Offsets* outside, int64_t bytes);
  Outcome search(const Instance& excerpt, int64_t bytes, int64_t limit, Offsets& offsets);

  const Instance& instance_;
  Budget& budget_;
  Random& random_;
  std::vector<int> reaches_;  // for each run of kRun items, the end of their latest hull
  std::vector<Span> body_hulls_;
};

}  // namespace tenure::planning

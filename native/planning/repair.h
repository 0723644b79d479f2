// Lowers a large plan by searching exactly in windows of time around the items that stick out.
#pragma once

#include "planning/exact.h"

namespace tenure::planning {

class Repair {
 public:
  Repair(const Instance& instance, Budget& budget, Random& random);

  // Keeps the offsets valid, and never makes them higher. kImpossible holds for the whole instance.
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
  std::vector<int> reaches_;  // for each run of items, the last section that any of them reaches
  std::vector<Span> body_hulls_;
};

}  // namespace tenure::planning

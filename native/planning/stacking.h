// Lower bounds that count the room which alignments and pins must waste within one section.
#pragma once

#include "planning/instance.h"

namespace tenure::planning {

class Stacking {
 public:
  explicit Stacking(const Instance& instance);

  bool done() const { return sections_.empty(); }

  // Returns a bound in bytes from the fullest section not tried yet. It returns 0 if that section has too
  // many items, or cannot give more than `known`.
  int64_t next_bound(int64_t known, Budget& budget, int64_t limit);

 private:
  const Instance& instance_;
  std::vector<int> sections_;  // the fullest last
};

}  // namespace tenure::planning

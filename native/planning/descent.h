// An anytime portfolio that closes the gap between a plan and its lower bound. It shares the work between
// exact search, which can move both; `Repair`, a large-neighbourhood search; `Reordering`, which tries greedy
// orders; and `Stacking`, which only raises the bound.
//
// Scheduling is by virtual time. Each method is charged for the steps that it spends, and the method with the
// least charge runs next.
#pragma once

#include <array>
#include <optional>

#include "planning/exact.h"
#include "planning/reordering.h"
#include "planning/repair.h"
#include "planning/stacking.h"

namespace tenure::planning {

class Descent {
 public:
  Descent(const Instance& instance, Offsets offsets, Budget& budget, Random& random);

  // Makes one attempt at a smaller plan or a higher bound. `goal` must be below the plan's present size.
  void step(int64_t goal, int64_t limit);

  const Offsets& offsets() const { return offsets_; }
  int64_t bytes() const { return bytes_; }
  int64_t bound() const { return bound_; }  // No plan is smaller.

 private:
  enum Method { kSearch, kRepair, kReorder, kStack };

  void apply(Method method, int64_t goal, int64_t limit);
  int64_t choose_target(int64_t goal);
  int64_t bisect(int64_t goal);
  int64_t next_size_above(int64_t bytes) const;

  const Instance& instance_;
  Budget& budget_;
  Random& random_;
  Offsets offsets_;
  int64_t bytes_;
  int64_t bound_ = 0;
  int64_t targets_ = 0;  // how many targets have been chosen
  int64_t middle_ = 0;   // the last target of the bisection
  int64_t missed_ = 0;   // the last target of the bisection that was missed

  std::optional<Exact> search_;
  Repair repair_;
  Reordering reordering_;
  Stacking stacking_;
  std::array<int64_t, 4> charges_{};  // for each method; kNever switches it off
};

}  // namespace tenure::planning

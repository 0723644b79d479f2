// The state of the search over rigid groups: a disjunctive graph, as in no-wait job-shop scheduling.
//
// Two bodies that meet in time must not lie at certain distances from each other. Each range of such
// distances is a disjunction of two arcs, and an arc (from, to, length) says that
// offset[to] >= offset[from] + length.
//
// For example, let A take the bytes [0, 10) at time 0 and only [8, 10) at time 1, when B takes 6 bytes. B
// must not start from 3 to 9 bytes above A. So the arcs are (A, B, 10) and (B, A, -2): the second lets B
// start up to 2 bytes above A, in the bytes that A has given up.
#pragma once

#include <utility>
#include <vector>

#include "planning/groups.h"

namespace tenure::planning {

// Keeps the lowest and the highest offset that the chosen arcs leave to each body.
class Precedences {
 public:
  // Arcs 2k and 2k + 1 are the two sides of disjunction k.
  struct Arc {
    int from;
    int to;
    int64_t length;
  };

  Precedences(const Instance& instance, const Bodies& bodies, Budget& budget);

  // These return false if no plan can follow, or if the budget has passed `limit`.
  bool restart(int64_t bytes, int64_t limit);
  bool choose(int arc, int64_t limit);

  size_t mark() const { return trail_.size(); }
  void undo(size_t mark);

  const std::vector<Arc>& arcs() const { return arcs_; }
  int64_t lowest(int body) const { return lowest_[body]; }
  // Whether the arc holds when each body lies at its lowest.
  bool holds(int arc) const { return lowest_[arcs_[arc].to] >= lowest_[arcs_[arc].from] + arcs_[arc].length; }
  // The room to spare if the arc is chosen. It is negative if the arc cannot be.
  int64_t slack(int arc) const {
    return highest_[arcs_[arc].to] - lowest_[arcs_[arc].from] - arcs_[arc].length;
  }
  int64_t failures(int body) const { return failures_[body]; }  // Each restart forgets an eighth.

 private:
  void find_arcs();
  const Item& anchor(int body) const { return instance_.items[bodies_.members(body).front().item]; }
  void set(int64_t& cell, int64_t value) { trail_.emplace_back(&cell, std::exchange(cell, value)); }
  bool is_open(int arc) const { return !chosen_[arc] && !chosen_[arc ^ 1]; }
  bool propagate(int64_t limit);
  bool push_up(int arc, int64_t limit);
  void pull_down(int arc);

  const Instance& instance_;
  const Bodies& bodies_;
  Budget& budget_;
  std::vector<Arc> arcs_;
  std::vector<std::vector<int>> leaving_;  // for each body, the arcs from it
  int64_t period_ = 1;                     // the least common multiple of the alignments

  // Changes to these go through `set`, so that they can be undone.
  std::vector<int64_t> chosen_;  // for each arc
  std::vector<int64_t> lowest_;
  std::vector<int64_t> highest_;
  std::vector<std::pair<int64_t*, int64_t>> trail_;

  std::vector<int> forced_;  // arcs that must be chosen, since the other side has become impossible
  std::vector<int> queue_;
  std::vector<int64_t> failures_;
};

}  // namespace tenure::planning

// Chooses the exact search for an instance: `GroupSearch` if it has rigid groups, and otherwise `Search`.
#pragma once

#include <optional>

#include "planning/group_search.h"
#include "planning/search.h"

namespace tenure::planning {

class Exact {
 public:
  static bool can_take(const Instance& instance) {
    return instance.has_groups ? instance.count() <= GroupSearch::kMostItems : Search::can_take(instance);
  }

  Exact(const Instance& instance, Budget& budget, Random& random, Rules rules = {}) {
    if (instance.has_groups) {
      grouped_.emplace(instance, budget, random);
    } else {
      plain_.emplace(instance, budget, random, rules);
    }
  }

  // Makes one more attempt at a plan within `bytes`, and replaces `offsets` if it finds one. On entry they
  // are empty, or hold a larger plan that may guide the search.
  Outcome attempt(Offsets& offsets, int64_t bytes, int64_t limit) {
    const Outcome outcome = plain_ ? plain_->attempt(bytes, limit) : grouped_->attempt(bytes, limit, offsets);
    if (outcome == Outcome::kFound) offsets = plain_ ? plain_->offsets() : grouped_->offsets();
    return outcome;
  }

 private:
  std::optional<Search> plain_;
  std::optional<GroupSearch> grouped_;
};

}  // namespace tenure::planning

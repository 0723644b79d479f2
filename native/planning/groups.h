// Rigid groups: items that lie at fixed distances from each other, and so move as one body.
#pragma once

#include "planning/instance.h"

namespace tenure::planning {

// A body is a rigid group, or an item that is in none. Its offset is that of its lowest item.
class Bodies {
 public:
  struct Member {
    int item;
    int64_t shift;  // from the body's offset
  };

  explicit Bodies(const Instance& instance);

  int count() const { return static_cast<int>(starts_.size()) - 1; }
  int of(int item) const { return owners_[item]; }
  // The lowest comes first.
  std::span<const Member> members(int body) const {
    return std::span(members_).subspan(starts_[body], starts_[body + 1] - starts_[body]);
  }

 private:
  std::vector<int> owners_;
  std::vector<int> starts_;
  std::vector<Member> members_;
};

// For each item, the sections from its body's first to its body's last.
std::vector<Span> body_hulls(const Instance& instance);

}  // namespace tenure::planning

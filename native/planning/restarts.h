// What the exact searches share: each makes one limited attempt after another.
#pragma once

#include <bit>
#include <cstdint>

namespace tenure::planning {

enum class Outcome { kFound, kImpossible, kUndecided };

// Luby's sequence, 1 1 2 1 1 2 4 1 1 2 1 1 2 4 8 ..., from n = 1. As the lengths of attempts, it is within a
// logarithmic factor of the best schedule, whatever that is.
inline int64_t luby(uint64_t n) {
  while (!std::has_single_bit(n + 1)) n -= std::bit_floor(n) - 1;
  return static_cast<int64_t>((n + 1) / 2);
}

}  // namespace tenure::planning

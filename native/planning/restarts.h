// The restart policy of both exact searches.
#pragma once

#include <bit>
#include <cstdint>

namespace tenure::planning {

enum class Outcome { kFound, kImpossible, kUndecided };

// Returns term n of Luby's sequence, 1 1 2 1 1 2 4 1 1 2 1 1 2 4 8 ..., counting from 1. Restarts of these
// lengths are within a logarithmic factor of the best fixed schedule, for any distribution of run times.
inline int64_t luby(uint64_t n) {
  while (!std::has_single_bit(n + 1)) n -= std::bit_floor(n) - 1;
  return static_cast<int64_t>((n + 1) / 2);
}

}  // namespace tenure::planning

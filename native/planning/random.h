// Seeded random numbers. The distributions of <random> differ between standard libraries, and plans must not.
#pragma once

#include <cstdint>

namespace tenure::planning {

// SplitMix64.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  // From 0 up to, but not including, `bound`.
  int64_t below(int64_t bound) {
    uint64_t bits = state_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return static_cast<int64_t>((bits ^ (bits >> 31)) % static_cast<uint64_t>(bound));
  }

 private:
  uint64_t state_;
};

}  // namespace tenure::planning

// Counts the sectors of global memory that warps ask for. A request is one load or store by the lanes of a
// warp, and costs each 32-byte sector that any of them touches. No cache is assumed.
//
// The lanes run one after another here, so their accesses have to be matched up. Two belong to one request if
// they have the same path: the same chain of calls and the same instruction, each reached for the same time
// within its caller. A lane that skips a call in a loop is out of step from then on, which counts too much.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <tuple>
#include <vector>

namespace fake {

// Where one thread is.
class Path {
 public:
  void enter(const void* site) { frames_.push_back({step(site), {}}); }
  void leave() { frames_.pop_back(); }

  // A hash of the path to this visit of the site.
  std::uint64_t step(const void* site) {
    Frame& frame = frames_.back();
    return mix(mix(frame.path ^ std::uint64_t(site)) + frame.visits[site]++);
  }

 private:
  struct Frame {
    std::uint64_t path = 0;
    std::map<const void*, unsigned> visits;
  };

  static std::uint64_t mix(std::uint64_t x) { return x *= 0x9e3779b97f4a7c15, x ^ x >> 32; }

  std::vector<Frame> frames_{1};
};

// In the order of `Traffic` in __init__.py.
struct Traffic {
  long long fetched, stored;  // In bytes of whole sectors.
};

// Of one block.
class Requests {
 public:
  void add(unsigned warp, std::uint64_t path, std::uintptr_t address, std::size_t size, bool writes) {
    for (std::uintptr_t sector = address / kSector; sector * kSector < address + size; ++sector)
      (writes ? stores_ : loads_).emplace(warp, path, sector);
  }

  void add_to(Traffic& traffic) const {
    traffic.fetched += kSector * loads_.size();
    traffic.stored += kSector * stores_.size();
  }

 private:
  static constexpr std::size_t kSector = 32;
  std::set<std::tuple<unsigned, std::uint64_t, std::uintptr_t>> loads_, stores_;
};

}  // namespace fake

// Fetches the next tile's systems into the cache while this tile is computed.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "compiler/step.h"

namespace tenure {

// An argument whose systems follow one another without large gaps, and the bytes that a tile spans in it.
struct Stream {
  int argument;
  std::int64_t tile_bytes;
};

// What suits a kind of core, as measured on Skylake and on Zen 3.
struct Prefetching {
  int bytes;          // One prefetch brings this many. Intel's cores also fetch the adjacent line.
  int fewest, most;   // These bound the number of prefetches after each step.
  int widest_system;  // Systems of more bytes than this are left to the hardware's prefetcher.
};

inline const Prefetching kPrefetching = []() -> Prefetching {
#if defined(__x86_64__)
  __builtin_cpu_init();
  if (__builtin_cpu_is("intel")) return {.bytes = 128, .fewest = 10, .most = 10, .widest_system = 1024};
#endif
  return {.bytes = 64, .fewest = 10, .most = 20, .widest_system = 2048};
}();

// A load is too short for the hardware's prefetcher to get ahead of it, and between loads that prefetcher
// rests. A few lines after each step keep memory busy, and never fill the core's queue of misses.
class Prefetcher {
 public:
  Prefetcher(std::span<const Stream> streams, std::int64_t steps) : streams_(streams) {
    if (streams.empty()) return;
    std::int64_t bytes = 0;
    for (const Stream& stream : streams) bytes += stream.tile_bytes;
    const std::int64_t needed = bytes / kPrefetching.bytes / std::max<std::int64_t>(steps, 1) + 1;
    per_step_ = std::clamp<std::int64_t>(needed, kPrefetching.fewest, kPrefetching.most);
  }

  void start_tile() {
    waiting_ = streams_;
    next_ = end_ = 0;
  }

  void advance(const Frame& frame) {
    const int stride = kPrefetching.bytes;
    std::uintptr_t next = next_;
    for (int left = per_step_; left > 0; --left, next += stride) {
      if (next >= end_) {
        if (waiting_.empty()) break;
        const auto [argument, bytes] = waiting_.front();
        waiting_ = waiting_.subspan(1);
        next = reinterpret_cast<std::uintptr_t>(frame.systems[argument][0]) + bytes;
        end_ = next + bytes;
      }
      __builtin_prefetch(reinterpret_cast<const void*>(next), 0, 2);  // Harmless past the end of the array.
    }
    next_ = next;
  }

 private:
  std::span<const Stream> streams_, waiting_;
  int per_step_ = 0;
  std::uintptr_t next_ = 0, end_ = 0;
};

}  // namespace tenure

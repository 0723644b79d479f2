// What the threads of one run of a replay share, and how each of them learns that it must stop.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <mutex>
#include <utility>
#include <vector>

namespace tenure {

// A system's position in the batch, and the code of its failure.
using Failure = std::pair<std::int64_t, std::int32_t>;

inline constexpr std::int64_t kBetweenPolls = 2'000'000;  // In the cycles that Step::cost counts.

struct Run {
  char* const* addresses;
  std::int64_t claim;  // How many systems a thread takes at a time: a whole number of tiles.
  std::atomic<std::int64_t> unclaimed = 0;
  std::atomic<bool> stopped = false;
  std::mutex mutex{};  // Guards the rest.
  std::vector<Failure> failures{};
  bool out_of_memory = false;

  // Only the calling thread has an `interrupted` to ask.
  bool should_stop(const std::function<bool()>* interrupted) {
    if (interrupted && (*interrupted)()) stopped = true;
    return stopped;
  }
};

}  // namespace tenure

// The solver's entry points. `solve` normalises the problem (instance.h), makes a greedy plan (greedy.h), and
// then improves the tallest independent part of it (descent.h) until it meets the bound or the work runs out.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "planning/instance.h"
#include "planning/packing.h"

namespace tenure::planning {

enum class Strategy { kAuto, kGreedy, kBestFit };

struct Options {
  Strategy strategy = Strategy::kAuto;
  std::optional<int64_t> capacity;  // stop at the first plan within this many bytes
  int64_t work = 0;                 // the steps that kAuto may take after its greedy start
};

struct Progress {
  int64_t size = 0;   // of the best plan so far, or 0 before the first
  int64_t bound = 0;  // No plan is smaller.
  int64_t work = 0;   // the steps of Options::work that have been spent
};

struct Solution {
  std::vector<int64_t> offsets;  // in bytes, for each item of the columns
  int64_t bound;
};

// The pins must not clash, and all sizes and alignments and the highest pin must sum to at most 2^62.
// `should_stop` is asked every few milliseconds. True settles for the best plan so far; it may also throw.
Solution solve(const Columns& columns, const Options& options,
               const std::function<bool(const Progress&)>& should_stop);

// Runs the exact search alone, until it has offsets within `bytes` or has proved that there are none. The
// tests use it to compare each pruning rule with brute force.
std::optional<std::vector<int64_t>> decide(const Columns& columns, int64_t bytes, Rules rules);

}  // namespace tenure::planning

// A rectangular window's sums are the differences between the running totals at its two edges.
//
// The totals are compensated: each has a second double that collects the rounding errors of the first. For
// example, after a glitch of 1e17 a bin of 1 leaves the total unchanged, and the window that holds only that
// bin would sum to 0. The difference of the errors restores the 1. Most data rounds too little to need the
// errors, and then they are not loaded.
#pragma once

#include "edges.h"
#include "statistic.h"

namespace tenure::TENURE_ISA {

// The numbers at one edge, called its parts, are the 7 totals and then their 7 errors. `gather` loads parts
// in pairs, so without errors an eighth part is loaded and ignored.
template <class V, bool with_errors>
struct Totals {
  static constexpr int kParts = with_errors ? 2 * kSums : kSums + 1;
  V parts[kParts];

  TENURE_INLINE V statistic_up_to(const Totals& end) const {
    V sums[kSums];
    TENURE_EACH_SUM
    for (int k = 0; k < kSums; ++k) {
      sums[k] = end.parts[k] - parts[k];
      if constexpr (with_errors) sums[k] += end.parts[kSums + k] - parts[kSums + k];
    }
    return statistic(sums);
  }
};

// The table of totals is a header, whose first number says if the errors matter, and then groups of edges.
// Where each column ends one bin after the last, a group interleaves its edges' parts, so that one load
// fetches a part for neighbouring columns. Otherwise each edge's parts lie together.
class TotalsLayout {
 public:
  TENURE_INLINE explicit TotalsLayout(const Grid& grid)
      : interleaved(grid.dtau == grid.t_atom && grid.columns > 1) {}

  // These give the index of an edge's first part in the table, and the distance between its parts.
  TENURE_INLINE Index offset(Index edge) const {
    const Index within = interleaved ? edge & (kEdgesInGroup - 1) : 0;
    return kTotalsHeader + (edge - within) * 2 * kSums + within;
  }
  TENURE_INLINE Index stride() const { return interleaved ? kEdgesInGroup : 1; }

  // Broadcasts the totals at one edge to every lane.
  template <class V, bool with_errors>
  TENURE_INLINE Totals<V, with_errors> at(const double* table, double edge) const {
    const double* parts = table + offset(static_cast<Index>(edge));
    Totals<V, with_errors> totals;
    TENURE_EACH_SUM
    for (int k = 0; k < totals.kParts; ++k) totals.parts[k] = splat<V>(parts[k * stride()]);
    return totals;
  }

  const bool interleaved;
};

}  // namespace tenure::TENURE_ISA

// An exponential window that slides towards earlier starts, at a constant cost for each bin that it passes.
//
// The statistic does not change if all weights are scaled, so bin k of the window has the weight r^k, where r
// = exp(-t_atom / tau). The sums of fa and fb use that weight, and those of a2, b2 and ab use its square.
//
// A step is one of Horner's rule. For example, a window of three bins at bin 5 has the sum S = x5 + r x6 +
// r^2 x7. To move to bin 4, it subtracts r^2 x7 from S, and then takes x4 + r S.
//
// Subtraction leaves rounding errors behind. In a gap they would pass for data, and after a glitch they would
// swamp it. So the window also keeps the decayed loudness of the bins that it has subtracted, and sums its
// bins again when that exceeds 16 times its own a2 + b2. Only a large drop in loudness causes this, so it is
// rare.
#pragma once

#include "edges.h"
#include "statistic.h"

namespace tenure::TENURE_ISA {

// A bin's loudness measures the rounding error that subtracting it can leave, in the units of a2. Errors in
// a2, b2 and ab are amplified by the condition number. Those in fa and fb are not, so these get a small
// weight, and matter only in a glitch.
TENURE_INLINE double loudness(const double* bin) {
  return bin[0] + bin[1] + 1e-7 * (bin[3] * bin[3] + bin[4] * bin[4] + bin[5] * bin[5] + bin[6] * bin[6]);
}

// Returns r, the ratio of each bin's weight to that of the bin before it. The exponent is capped at 2, which
// keeps 1 / r finite. The cap affects only tau < t_atom / 2, where a window holds at most one bin.
template <class V>
TENURE_INLINE V decay_ratio(const Grid& grid, V tau) {
  return exp(-at_most(static_cast<double>(grid.t_atom) / tau, splat<V>(2)));
}

template <class V>
class DecayingWindow {
 public:
  // Decay times must not fall from lane to lane. The first move sums afresh.
  TENURE_INLINE void reset(const Grid& grid, V tau) {
    *this = {};
    tau_ = tau;
    ratio_ = decay_ratio(grid, tau);
    inverse_ = 1 / ratio_;
    first_ = grid.bins + 1;
  }

  // `start` must not be later than in the previous call, and `bins` must have one spare bin at its end.
  // Returns true if the sums were computed from scratch, which may have taken long.
  TENURE_INLINE bool move_to(double start, const Edges& edges, const double* bins) {
    const Index first = static_cast<Index>(edges.exp_first(start));
    const V end = edges.exp_end(start, tau_);
    if (!any(end < splat<V>(first_))) {
      while (any(end_ > end)) drop_last(end_ > end, bins);
      while (first_ > first) add_first(bins);
      if (!any(subtracted_ > 16 * (sums_[0] + sums_[1]))) return false;
    }
    sum_afresh(first, end, bins);
    return true;
  }

  TENURE_INLINE V value() const { return statistic(sums_); }

 private:
  TENURE_INLINE void add_first(const double* bins) {
    const double* bin = bins + kBinSize * --first_;
    const V squared = ratio_ * ratio_;
    TENURE_EACH_SUM
    for (int k = 0; k < kSums; ++k) sums_[k] = bin[k] + sums_[k] * (k < 3 ? squared : ratio_);
    end_weight_ *= ratio_;
    subtracted_ *= squared;
  }

  TENURE_INLINE void drop_last(Mask<V> dropping, const double* bins) {
    end_ = dropping ? end_ - 1 : end_;
    end_weight_ = dropping ? end_weight_ * inverse_ : end_weight_;
    const V weight = dropping ? end_weight_ : V{}, squared = weight * weight;
    V bin[kBinSize];
    gather(bin, bins, kBinSize, end_);
    TENURE_EACH_SUM
    for (int k = 0; k < kSums; ++k) sums_[k] -= bin[k] * (k < 3 ? squared : weight);
    subtracted_ += bin[kSums] * squared;
  }

  TENURE_INLINE void sum_afresh(Index first, V end, const double* bins) {
    // The compiler must assume that `bins` aliases this object. A local copy stays in registers.
    DecayingWindow window = *this;
    window.end_ = end;
    window.first_ = static_cast<Index>(last_lane(end));
    window.subtracted_ = V{};
    window.empty_where(end <= splat<V>(window.first_));
    while (window.first_ > first && any(end < splat<V>(window.first_))) {
      window.add_first(bins);
      window.empty_where(end <= splat<V>(window.first_));
    }
    while (window.first_ > first) window.add_first(bins);
    *this = window;
  }

  TENURE_INLINE void empty_where(Mask<V> empty) {
    TENURE_EACH_SUM
    for (int k = 0; k < kSums; ++k) sums_[k] = empty ? V{} : sums_[k];
    end_weight_ = empty ? splat<V>(1) : end_weight_;
  }

  V tau_, ratio_, inverse_;
  V sums_[kSums];
  V end_, end_weight_;  // The first bin after the window, and the weight that it would have.
  V subtracted_;
  Index first_;
};

}  // namespace tenure::TENURE_ISA

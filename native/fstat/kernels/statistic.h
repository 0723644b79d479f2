// The F-statistic of a window, from its sums, and the window's term of the Bayes factor.
#pragma once

#include "across.h"
#include "compiler/kernels/exponential.h"
#include "grid.h"

namespace tenure::TENURE_ISA {

// Where the antenna matrix [[a, c], [c, b]] has a larger condition number than this, F is set to 2, its mean
// in noise. A condition number k gives determinant / trace^2 = k / (k + 1)^2, so the test needs no root.
inline constexpr double kMaxCondition = 1e4;

template <class V>
TENURE_INLINE V statistic(const V (&sums)[kSums]) {
  const V a = sums[0], b = sums[1], c = sums[2];
  const V fa_re = sums[3], fa_im = sums[4], fb_re = sums[5], fb_im = sums[6];
  const V power = b * (fa_re * fa_re + fa_im * fa_im) + a * (fb_re * fb_re + fb_im * fb_im) -
                  2 * c * (fa_re * fb_re + fa_im * fb_im);
  const V determinant = a * b - c * c, trace = a + b;
  const V least = trace * trace * (kMaxCondition / ((kMaxCondition + 1) * (kMaxCondition + 1)));
  return determinant > least ? power / determinant : splat<V>(2);
}

// Returns exp(F - reference), or zero below exp(-700). The result saturates at exp(700), so the caller must
// sweep again with a higher reference if F can get there.
template <class V>
TENURE_INLINE V likelihood(V statistic, double reference) {
  const V x = statistic - reference, limit = splat<V>(700);
  const Exponential<V> e(clamp(x, -limit, limit), V{});
  return x < -limit ? V{} : (1 + (e.first + e.rest)) * power_of_two(e.n);
}

// Of equal cells, the first in row-major order is the peak.
TENURE_INLINE Cell higher(Cell x, Cell y) {
  if (x.statistic != y.statistic) return x.statistic > y.statistic ? x : y;
  return x.row < y.row || (x.row == y.row && x.column < y.column) ? x : y;
}

TENURE_INLINE Cell no_cell() { return {-infinity<double>(), 0, 0}; }

}  // namespace tenure::TENURE_ISA

// Each of these overwrites b with the solution of a x = b, and reads only its own triangle of a.
#pragma once

#include "floats.h"
#include "panels.h"

namespace tenure::TENURE_ISA {

// The reciprocal of such a pivot may overflow.
template <class V>
TENURE_INLINE Mask<V> is_tiny(V pivot) {
  return absolute(pivot) < smallest_normal<V>();
}

template <int n, class V>
TENURE_INLINE bool has_tiny_pivot(const Square<n, V>& l) {
  Mask<V> tiny{};
  TENURE_UNROLLED for (int i = 0; i < n; ++i) tiny = tiny | is_tiny(l.x[i][i]);
  return any(tiny);
}

// Multiplies by the reciprocals of the pivots. If it is `careful`, it divides by those that are tiny.
template <bool careful, int height, class V>
TENURE_INLINE void substitute_square(Matrix<V> b, const Square<height, V>& l, bool unit_diagonal) {
  V inverse[height];
  TENURE_UNROLLED for (int i = 0; i < height; ++i) inverse[i] = splat<V>(1);
  if (!unit_diagonal) {
    TENURE_UNROLLED for (int i = 0; i < height; ++i) inverse[i] /= l.x[i][i];
  }
  for (Index j = 0; j < b.cols; ++j) {
    V x[height];
    TENURE_UNROLLED for (int i = 0; i < height; ++i) {
      x[i] = b(i, j);
      TENURE_UNROLLED for (int k = 0; k < i; ++k) x[i] -= l.x[i][k] * x[k];
      x[i] = careful ? (is_tiny(l.x[i][i]) ? x[i] / l.x[i][i] : x[i] * inverse[i]) : x[i] * inverse[i];
    }
    TENURE_UNROLLED for (int i = 0; i < height; ++i) b(i, j) = x[i];
  }
}

// Solves for the rows of b from `first` on, which lack only their own updates.
template <int height, class V>
TENURE_APART void substitute_panel(const Matrix<V>& b, const Matrix<V>& a, Index first, bool unit_diagonal) {
  const Matrix<V> rows = b.block(first, 0, height, b.cols);
  const Square<height, V> l(a.block(first, first, height, height));
  if (!unit_diagonal && has_tiny_pivot(l)) return substitute_square<true>(rows, l, false);
  substitute_square<false>(rows, l, unit_diagonal);
}

// Forward substitution.
template <class V>
TENURE_INLINE void substitute(const Matrix<V>& b, const Matrix<V>& a, bool unit_diagonal) {
  for (Index first = 0; first < a.rows; first += kPanel) {
    const Index height = lesser(kPanel, a.rows - first);
    if (first > 0) {
      subtract_product(b.block(first, 0, height, b.cols), a.block(first, 0, height, first),
                       b.block(0, 0, first, b.cols));
    }
    TENURE_FOR_WIDTH(height, substitute_panel, b, a, first, unit_diagonal);
  }
}

// Gives the singular lanes NaN, and returns those of them whose input was finite.
template <class V>
TENURE_APART Mask<V> blocked_solve(const Matrix<V>& b, const Matrix<V>& a) {
  Mask<V> singular{};
  for (Index i = 0; i < a.rows; ++i) singular = singular | (a(i, i) == V{});
  Mask<V> failed = singular;
  if (any(singular)) failed = failed & all_finite(b) & lower_is_finite(a);
  substitute(b, a, false);
  poison(b, singular);
  return failed;
}

// Leaves a tile with a zero or tiny pivot to blocked_solve, whose arithmetic is the same.
template <int n, class V>
TENURE_INLINE Mask<V> small_solve(Matrix<V> b, Matrix<V> a) {
  const Square<n, V> l(a);
  if (has_tiny_pivot(l)) return blocked_solve(b, a);
  substitute_square<false>(b, l, false);
  return Mask<V>{};
}

template <class V>
TENURE_INLINE Mask<V> solve_lower(Matrix<V> b, Matrix<V> a) {
  return a.rows <= kPanel ? TENURE_FOR_WIDTH(a.rows, small_solve, b, a) : blocked_solve(b, a);
}

template <class V>
TENURE_INLINE Mask<V> solve_upper(Matrix<V> b, Matrix<V> a) {
  return solve_lower(b.upside_down(), a.rotated());
}

template <class V>
TENURE_INLINE void solve_unit_lower(Matrix<V> b, Matrix<V> a) {
  substitute(b, a, true);
}

template <class V>
TENURE_INLINE void solve_unit_upper(Matrix<V> b, Matrix<V> a) {
  substitute(b.upside_down(), a.rotated(), true);
}

}  // namespace tenure::TENURE_ISA

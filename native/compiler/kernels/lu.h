// LU with partial pivoting. Each lane has a pivot row of its own, so an exchange offers row k to every row
// below it. The multipliers come from true divisions, so that equal rows cancel exactly.
#pragma once

#include "triangular.h"

namespace tenure::TENURE_ISA {

// For each k from `first` up to `end`, exchanges row k with row pivots[k] in some columns from `left` on.
template <int width, class V>
TENURE_APART void exchange_columns(const Matrix<V>& whole, Index left, const Matrix<V>& pivots, Index first,
                                   Index end) {
  const Matrix<V> a = whole.block(0, left, whole.rows, width);
  for (Index k = first; k < lesser(end, a.rows - 1); ++k) {
    const V pivot = pivots[k];
    V old[width], chosen[width], row = splat<V>(k);
    TENURE_UNROLLED for (int j = 0; j < width; ++j) chosen[j] = old[j] = a(k, j);
    for (Index i = k + 1; i < a.rows; ++i) {
      row += 1;
      const Mask<V> here = pivot == row;
      V x[width];  // Loads come first, or they would wait for any store that lies a multiple of 4 KiB away.
      TENURE_UNROLLED for (int j = 0; j < width; ++j) x[j] = a(i, j);
      TENURE_UNROLLED for (int j = 0; j < width; ++j) {
        chosen[j] = here ? x[j] : chosen[j];
        a(i, j) = here ? old[j] : x[j];
      }
    }
    TENURE_UNROLLED for (int j = 0; j < width; ++j) a(k, j) = chosen[j];
  }
}

// The same in every column. A few at a time stay in the cache for all their exchanges.
template <class V>
TENURE_INLINE void exchange(const Matrix<V>& a, const Matrix<V>& pivots, Index first, Index end) {
  for (Index left = 0; left < a.cols; left += kPanel) {
    const Index width = lesser(kPanel, a.cols - left);
    TENURE_FOR_WIDTH(width, exchange_columns, a, left, pivots, first, end);
  }
}

template <int n, class V>
TENURE_INLINE void small_exchange(Matrix<V> b, Matrix<V> pivots) {
  for (Index j = 0; j < b.cols; ++j) {
    V x[n];
    TENURE_UNROLLED for (int i = 0; i < n; ++i) x[i] = b(i, j);
    TENURE_UNROLLED for (int k = 0; k < n; ++k) {
      TENURE_UNROLLED for (int i = k + 1; i < n; ++i) swap_where(pivots[k] == splat<V>(i), x[k], x[i]);
    }
    TENURE_UNROLLED for (int i = 0; i < n; ++i) b(i, j) = x[i];
  }
}

// Pivots that no factorisation gives, such as NaN or a row out of range, make b NaN.
template <class V>
TENURE_INLINE void swap_rows(Matrix<V> b, Matrix<V> pivots) {
  const V end = splat<V>(b.rows);
  V row{}, verdict{};
  for (Index k = 0; k < pivots.cols; ++k, row += 1)
    verdict = (pivots[k] >= row) & (pivots[k] < end) ? verdict : end;
  if (b.rows == pivots.cols && b.rows <= kPanel) {
    TENURE_FOR_WIDTH(b.rows, small_exchange, b, pivots);
  } else {
    exchange(b, pivots, 0, pivots.cols);
  }
  poison(b, verdict != V{});
}

// The best pivot so far. Below a zero pivot all is zero already, and 1 serves as the divisor.
template <class V>
struct Pivot {
  V row, largest, candidate;

  TENURE_INLINE Pivot(Index k, V x) : row(splat<V>(k)), largest(absolute(x)), candidate(row) {}
  TENURE_INLINE void consider_next(V x) {
    const V size = absolute(x);
    candidate += 1;
    row = size > largest ? candidate : row;
    largest = size > largest ? size : largest;
  }
  TENURE_INLINE V divisor(V x) const { return largest == V{} ? splat<V>(1) : x; }
};

// Factors the columns from `first` on, which lack only their own updates, and exchanges rows within them.
template <int width, class V>
TENURE_APART void lu_panel(const Matrix<V>& whole, Index first, const Matrix<V>& pivots) {
  const Matrix<V> a = whole.block(0, first, whole.rows, width);
  TENURE_UNROLLED for (int c = 0; c < width; ++c) {
    const Index k = first + c;
    if (k >= a.rows) return;
    Pivot<V> pivot(k, a(k, c));
    for (Index i = k + 1; i < a.rows; ++i) pivot.consider_next(a(i, c));
    pivots[k] = pivot.row;
    exchange_columns<width>(whole, first, pivots, k, k + 1);
    V top[width];
    TENURE_UNROLLED for (int j = c; j < width; ++j) top[j] = a(k, j);
    const V divisor = pivot.divisor(top[c]);
    for (Index i = k + 1; i < a.rows; ++i) {
      V x[width];
      x[c] = a(i, c) / divisor;
      TENURE_UNROLLED for (int j = c + 1; j < width; ++j) x[j] = a(i, j) - x[c] * top[j];
      TENURE_UNROLLED for (int j = c; j < width; ++j) a(i, j) = x[j];
    }
  }
}

template <int n, class V>
TENURE_APART Mask<V> small_lu(const Matrix<V>& a, const Matrix<V>& pivots) {
  Square<n, V> square(a);
  const Mask<V> has_nan = square.any_nan();
  V(&x)[n][n] = square.x;
  TENURE_UNROLLED for (int k = 0; k < n; ++k) {
    Pivot<V> pivot(k, x[k][k]);
    TENURE_UNROLLED for (int i = k + 1; i < n; ++i) pivot.consider_next(x[i][k]);
    pivots[k] = pivot.row;
    TENURE_UNROLLED for (int i = k + 1; i < n; ++i) {
      TENURE_UNROLLED for (int j = 0; j < n; ++j) swap_where(pivot.row == splat<V>(i), x[k][j], x[i][j]);
    }
    TENURE_UNROLLED for (int i = k + 1; i < n; ++i) {
      x[i][k] /= pivot.divisor(x[k][k]);
      TENURE_UNROLLED for (int j = k + 1; j < n; ++j) x[i][j] -= x[i][k] * x[k][j];
    }
  }
  square.store(a);
  return has_nan;
}

// Left-looking: a panel is brought up to date only when its turn comes.
template <class V>
TENURE_APART Mask<V> blocked_lu(const Matrix<V>& a, const Matrix<V>& pivots) {
  const Index m = a.rows, steps = pivots.cols;
  const Mask<V> has_nan = any_nan(a.transposed());
  for (Index first = 0; first < a.cols; first += kPanel) {
    const Index width = lesser(kPanel, a.cols - first), done = lesser(first, steps);
    if (done > 0) {
      const Matrix<V> upper = a.block(0, first, done, width);
      exchange(a.block(0, first, m, width), pivots, 0, done);
      substitute(upper, a.block(0, 0, done, done), true);
      subtract_product(a.block(done, first, m - done, width), a.block(done, 0, m - done, done), upper);
    }
    TENURE_FOR_WIDTH(width, lu_panel, a, first, pivots);
    exchange(a.block(0, 0, m, first), pivots, first, lesser(first + width, steps));
  }
  return has_nan;
}

// Overwrites a with the unit lower and the upper factor of its exchanged rows. An infinite pivot gives
// multipliers of zero, as in LAPACK.
template <class V>
TENURE_INLINE void lu(Matrix<V> a, Matrix<V> pivots) {
  const Index n = a.cols;
  const Mask<V> has_nan =
      a.rows == n && n <= kPanel ? TENURE_FOR_WIDTH(n, small_lu, a, pivots) : blocked_lu(a, pivots);
  poison(a, has_nan);
  poison(pivots, has_nan);
}

}  // namespace tenure::TENURE_ISA

#pragma once

#include "panels.h"

namespace tenure::TENURE_ISA {

// Returns the lanes whose pivots are all positive.
template <int n, class V>
TENURE_INLINE Mask<V> cholesky_square(V (&l)[n][n], V (&inverse)[n]) {
  TENURE_UNROLLED for (int j = 0; j < n; ++j) {
    TENURE_UNROLLED for (int i = j; i < n; ++i) {
      TENURE_UNROLLED for (int k = 0; k < j; ++k) l[i][j] -= l[i][k] * l[j][k];
    }
    l[j][j] = sqrt(l[j][j]);
    inverse[j] = 1 / l[j][j];
    TENURE_UNROLLED for (int i = j + 1; i < n; ++i) {
      l[i][j] *= inverse[j];
      l[j][i] = V{};
    }
  }
  return l[n - 1][n - 1] > V{};  // Every root after a bad pivot is NaN.
}

// Factors the columns from `first` on, which lack only their own updates, and clears their mirror image.
template <int width, class V>
TENURE_APART Mask<V> cholesky_panel(const Matrix<V>& whole, Index first) {
  const Matrix<V> a = whole.block(first, first, whole.rows - first, width);
  Square<width, V> l(a);
  V inverse[width];
  const Mask<V> good = cholesky_square(l.x, inverse);
  l.store(a);
  for (Index i = width; i < a.rows; ++i) {
    V x[width];
    TENURE_UNROLLED for (int j = 0; j < width; ++j) {
      x[j] = a(i, j);
      TENURE_UNROLLED for (int k = 0; k < j; ++k) x[j] -= x[k] * l.x[j][k];
      x[j] *= inverse[j];
    }
    TENURE_UNROLLED for (int j = 0; j < width; ++j) {
      a(i, j) = x[j];
      a(j, i) = V{};
    }
  }
  return good;
}

template <int n, class V>
TENURE_APART Mask<V> small_cholesky(const Matrix<V>& a) {
  Square<n, V> l(a);
  V inverse[n];
  const Mask<V> finite = l.lower_is_finite(), good = cholesky_square(l.x, inverse);
  l.store(a);
  poison(a, !good);
  return finite & !good;
}

// Overwrites a with L, where L Lᵀ has a's lower triangle. Left-looking.
// An infinite diagonal element is a positive pivot like any other.
template <class V>
TENURE_INLINE Mask<V> cholesky(Matrix<V> a) {
  const Index n = a.rows;
  if (n <= kPanel) return TENURE_FOR_WIDTH(n, small_cholesky, a);
  const Mask<V> finite = lower_is_finite(a);
  Mask<V> good = V{} == V{};
  for (Index first = 0; first < n; first += kPanel) {
    const Index width = lesser(kPanel, n - first);
    if (first > 0) {
      const Matrix<V> panel = a.block(first, first, n - first, width);
      subtract_product(panel, a.block(first, 0, n - first, first),
                       a.block(first, 0, width, first).transposed());
    }
    good = good & TENURE_FOR_WIDTH(width, cholesky_panel, a, first);
  }
  poison(a, !good);
  return finite & !good;
}

}  // namespace tenure::TENURE_ISA

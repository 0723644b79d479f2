// A factorisation works on one narrow panel at a time, and leaves the rest of the work to subtract_product.
// A matrix that is a single panel never leaves the registers.
#pragma once

#include "product.h"

// Calls function<width>(...), so that a panel's loops have constant bounds. The width is from 1 to kPanel.
#define TENURE_FOR_WIDTH(width, function, ...) \
  (width == 4   ? function<4>(__VA_ARGS__)     \
   : width == 3 ? function<3>(__VA_ARGS__)     \
   : width == 2 ? function<2>(__VA_ARGS__)     \
                : function<1>(__VA_ARGS__))

namespace tenure::TENURE_ISA {

inline constexpr Index kPanel = 4;

template <class V>
TENURE_INLINE void swap_where(Mask<V> lanes, V& a, V& b) {
  const V x = a, y = b;
  a = lanes ? y : x;
  b = lanes ? x : y;
}

// c -= a @ b
template <class V>
TENURE_APART void subtract_product(const Matrix<V>& c, const Matrix<V>& a, const Matrix<V>& b) {
  product(c, a, b, c, [](V sum, V old) { return old - sum; });
}

// The top corner of a matrix, in registers.
template <int n, class V>
struct Square {
  V x[n][n];

  TENURE_INLINE explicit Square(const Matrix<V>& a) {
    TENURE_UNROLLED for (int i = 0; i < n; ++i) {
      TENURE_UNROLLED for (int j = 0; j < n; ++j) x[i][j] = a(i, j);
    }
  }

  TENURE_INLINE void store(Matrix<V> a) const {
    TENURE_UNROLLED for (int i = 0; i < n; ++i) {
      TENURE_UNROLLED for (int j = 0; j < n; ++j) a(i, j) = x[i][j];
    }
  }

  TENURE_INLINE Mask<V> lower_is_finite() const {
    V total{};
    TENURE_UNROLLED for (int i = 0; i < n; ++i) {
      V row{};
      TENURE_UNROLLED for (int j = 0; j <= i; ++j) row += x[i][j] * V{};
      total += row;
    }
    return total == V{};
  }

  TENURE_INLINE Mask<V> any_nan() const {
    V total{};
    TENURE_UNROLLED for (int i = 0; i < n; ++i) {
      V row{};
      TENURE_UNROLLED for (int j = 0; j < n; ++j) row += absolute(x[i][j]);
      total += row;
    }
    return total != total;
  }
};

}  // namespace tenure::TENURE_ISA

// The one kind of argument that kernels take.
#pragma once

#include "lane.h"

namespace tenure::TENURE_ISA {

// A strided view. Strides count elements of V, and may be zero or negative. A vector is one row.
template <class V>
struct Matrix {
  V* data;
  Index rows, cols;
  Index row_stride, col_stride;

  TENURE_INLINE V& operator()(Index i, Index j) const { return data[i * row_stride + j * col_stride]; }
  TENURE_INLINE V& operator[](Index j) const { return data[j * col_stride]; }

  TENURE_INLINE Matrix block(Index i, Index j, Index height, Index width) const {
    return {data + i * row_stride + j * col_stride, height, width, row_stride, col_stride};
  }
  TENURE_INLINE Matrix transposed() const { return {data, cols, rows, col_stride, row_stride}; }
  TENURE_INLINE Matrix upside_down() const {
    return {data + (rows - 1) * row_stride, rows, cols, -row_stride, col_stride};
  }
  // Turned by half a circle, which makes a lower triangle of an upper one.
  TENURE_INLINE Matrix rotated() const { return upside_down().transposed().upside_down().transposed(); }
};

TENURE_INLINE Index lesser(Index a, Index b) { return a < b ? a : b; }

// The lanes in which no element is NaN or infinite.
template <class V>
TENURE_KERNEL Mask<V> all_finite(const Matrix<V>& a) {
  V total{};
  for (Index i = 0; i < a.rows; ++i) {
    V row{};  // One sum for each row lets the rows overlap in the pipeline.
    for (Index j = 0; j < a.cols; ++j) row += a(i, j) * V{};
    total += row;
  }
  return total == V{};
}

// The same for the lower triangle of a square matrix.
template <class V>
TENURE_KERNEL Mask<V> lower_is_finite(const Matrix<V>& a) {
  V total{};
  for (Index i = 0; i < a.rows; ++i) {
    V row{};
    for (Index j = 0; j <= i; ++j) row += a(i, j) * V{};
    total += row;
  }
  return total == V{};
}

// The lanes in which some element is NaN.
template <class V>
TENURE_KERNEL Mask<V> any_nan(const Matrix<V>& a) {
  V total{};
  for (Index i = 0; i < a.rows; ++i) {
    V row{};
    for (Index j = 0; j < a.cols; ++j) row += absolute(a(i, j));
    total += row;
  }
  return total != total;
}

// Fills the masked lanes with NaN.
template <class V>
TENURE_INLINE void poison(const Matrix<V>& a, Mask<V> lanes) {
  if (!any(lanes)) return;
  for (Index i = 0; i < a.rows; ++i) {
    for (Index j = 0; j < a.cols; ++j) a(i, j) = lanes ? not_a_number<V>() : a(i, j);
  }
}

}  // namespace tenure::TENURE_ISA

// Singular value decompositions, by reduction to bidiagonal form and Golub and Kahan's QR iteration.
// Each destroys a, which is no wider than tall, and uses the three rows of `work` as workspace.
#pragma once

#include "sweeps.h"

namespace tenure::TENURE_ISA {

// Leaves the left reflections below the diagonal of a, and the right ones beyond its superdiagonal.
template <class V>
TENURE_KERNEL void bidiagonalize(Matrix<V> a, Matrix<V> d, Matrix<V> e, Matrix<V> left_taus,
                                 Matrix<V> right_taus) {
  for (Index k = 0; k < a.cols; ++k) {
    left_taus[k] = clear_column(a, k);
    d[k] = a(k, k);
    if (k + 1 < a.cols) right_taus[k] = clear_column(corner(a.transposed(), 1, 0), k);
    e[k] = k + 1 < a.cols ? a(k, k + 1) : V{};
  }
}

// The lanes whose window has a diagonal element so small that a shift would be lost on the way past it.
template <class V>
TENURE_INLINE Mask<V> is_nearly_singular(const Window<V>& window, const Matrix<V>& d, const Matrix<V>& e) {
  V position{}, least = absolute(window.lower), most = least;
  for (Index k = 0; k < d.cols - 1; ++k) {
    const Mask<V> inside = window.holds(position);
    least = inside ? at_most(least, absolute(d[k])) : least;
    most = inside ? at_least(most, at_least(absolute(d[k]), absolute(e[k]))) : most;
    position += 1;
  }
  return least < most * by_format<V>(0x1p-12, 0x1p-26);
}

// Rotations from the right and the left take turns to chase a bulge out of the window. The shift is the
// smaller singular value of the window's last corner. Nearly singular lanes take Demmel and Kahan's sweep
// instead, which has no shift and no subtraction, and moves a zero on the diagonal straight to the end.
template <class V>
TENURE_INLINE void bidiagonal_sweep(const Window<V>& window, const Matrix<V>& d, const Matrix<V>& e,
                                    const Matrix<V>& u, const Matrix<V>& v) {
  const V p = absolute(window.upper), q = absolute(window.lower), square = window.coupling * window.coupling;
  const V shift = 2 * p * q / (sqrt((p + q) * (p + q) + square) + sqrt((p - q) * (p - q) + square));
  const Mask<V> unshifted = is_nearly_singular(window, d, e);
  V position = splat<V>(-1), top{};
  for (Index k = 0; k < d.cols - 1; ++k) {
    position += 1;
    top = position == window.first ? d[k] : top;
  }
  // This mask is kept as a factor of 0 or 1, since GCC 12 cannot compile `active & unshifted` for SSE2.
  const V shifted = unshifted ? V{} : splat<V>(1);
  const V shifted_top = unshifted ? top : (top - shift) * ((top + shift) / top);
  V x{}, y{}, weight{};  // The row above holds weight × (x, y), and y is the bulge.
  position = splat<V>(-1);
  for (Index k = 0; k < d.cols - 1; ++k) {
    position += 1;
    const Mask<V> active = window.holds(position), starts = position == window.first;
    if (!any(active)) continue;
    V diagonal = d[k], beside = e[k], below{}, next = d[k + 1];
    const Rotation<V> right(starts ? shifted_top : x, starts ? beside : y, active);
    if (k > 0) e[k - 1] = active & !starts ? weight * right.length : e[k - 1];
    right.turn(diagonal, beside);
    below = right.s * next;
    next *= right.c;
    beside *= active ? shifted : splat<V>(1);
    x = next;

    const Rotation<V> left(diagonal, below, active);
    left.turn(beside, next);
    d[k] = active ? left.length : diagonal;
    e[k] = beside;
    d[k + 1] = next;
    x = unshifted ? x : beside;
    y = unshifted ? e[k + 1] : left.s * e[k + 1];
    weight = unshifted ? left.s : splat<V>(1);
    e[k + 1] *= left.c;
    right.turn_columns(v, k);
    left.turn_columns(u, k);
  }
}

// Turns the bidiagonal of a scaled matrix into the sorted singular values of the original, and u and v with
// it. Returns the lanes that did not converge.
template <class V>
TENURE_KERNEL Mask<V> diagonalize(Matrix<V> d, Matrix<V> e, V scale, Matrix<V> u, Matrix<V> v) {
  const Mask<V> failed = sweep_until_diagonal(
      d, e, epsilon<V>(), [&](const Window<V>& window) { bidiagonal_sweep(window, d, e, u, v); });
  const V inverse = 1 / scale;
  for (Index k = 0; k < d.cols; ++k) {
    const V sign = d[k] < 0 ? splat<V>(-1) : splat<V>(1);
    for (Index i = 0; i < v.rows; ++i) v(i, k) *= sign;
    d[k] = absolute(d[k]) * inverse;
  }
  sort_columns<false>(d, u, v);
  return failed;
}

template <class V>
TENURE_KERNEL Mask<V> svd(Matrix<V> a, Matrix<V> work, Matrix<V> u, Matrix<V> values, Matrix<V> v) {
  const Matrix<V> e = row(work, 0), left_taus = row(work, 1), right_taus = row(work, 2);
  const Mask<V> finite = all_finite(a.transposed());
  const V scale = normalize(a, finite);
  bidiagonalize(a, values, e, left_taus, right_taus);
  if (v.cols > 0) {
    multiply_reflections(u, a, left_taus);
    multiply_inner_reflections(v, a.transposed(), right_taus);
  }
  const Mask<V> failed = diagonalize(values, e, scale, u, v);
  poison(values, failed | !finite);
  settle(u, finite & !failed);
  settle(v, finite & !failed);
  return failed;
}

template <class V>
TENURE_KERNEL Mask<V> svd_full(Matrix<V> a, Matrix<V> work, Matrix<V> u, Matrix<V> values, Matrix<V> v) {
  return svd(a, work, u, values, v);
}

template <class V>
TENURE_KERNEL Mask<V> svdvals(Matrix<V> a, Matrix<V> work, Matrix<V> values) {
  return svd(a, work, nothing(a), values, nothing(a));
}

// The shortest x that minimises |a x - b|, where singular values up to `cutoff` times the largest count as
// zero. U is never formed: what would make it is applied to c, a copy of b. c and v are workspace.
template <class V>
TENURE_KERNEL Mask<V> least_squares(Matrix<V> a, Matrix<V> work, Matrix<V> c, Matrix<V> v, Matrix<V> x,
                                    Matrix<V> values, Matrix<V> b, Matrix<V> cutoff) {
  const Matrix<V> e = row(work, 0), left_taus = row(work, 1), right_taus = row(work, 2);
  const Mask<V> finite = all_finite(a.transposed());
  const V scale = normalize(a, finite);
  bidiagonalize(a, values, e, left_taus, right_taus);
  multiply_inner_reflections(v, a.transposed(), right_taus);
  for (Index j = 0; j < c.cols; ++j) {
    // An identity rotation would make NaN of an infinity only in the tiles that need that rotation.
    const Mask<V> sound = all_finite(column(b, 0, j));
    for (Index i = 0; i < c.rows; ++i) c(i, j) = sound ? b(i, j) : not_a_number<V>();
  }
  for (Index k = 0; k < a.cols; ++k) reflect(corner(c, k, 0), column(a, k, k), left_taus[k]);
  const Mask<V> failed = diagonalize(values, e, scale, c.transposed(), v);

  const V negligible = cutoff[0] * values[0];
  for (Index j = 0; j < x.cols; ++j) {
    for (Index k = 0; k < x.rows; ++k) c(k, j) = values[k] <= negligible ? V{} : c(k, j) / values[k];
    for (Index i = 0; i < x.rows; ++i) {
      V sum{};
      for (Index k = 0; k < x.rows; ++k) sum += v(i, k) * c(k, j);
      x(i, j) = sum == sum ? sum : not_a_number<V>();
    }
  }
  poison(values, failed | !finite);
  settle(x, finite & !failed);
  return failed;
}

}  // namespace tenure::TENURE_ISA

// Symmetric eigenproblems, by reduction to tridiagonal form and QR iteration with Wilkinson's shift.
// Each destroys a, and uses the two rows of `work` as workspace.
#pragma once

#include "sweeps.h"

namespace tenure::TENURE_ISA {

// Applies a reflection to both sides of the symmetric matrix whose lower triangle is a. Here v has its 1.
template <class V>
TENURE_KERNEL void reflect_symmetric(Matrix<V> a, Matrix<V> v, V tau, Matrix<V> w) {
  const Index n = a.rows;
  // w = τ a v. Going backwards, each column adds only to elements of w that have been set.
  V overlap{};
  for (Index j = n - 1; j >= 0; --j) {
    const V factor = tau * v[j];
    V dot = a(j, j) * v[j];
    for (Index i = j + 1; i < n; ++i) {
      const V x = a(i, j);
      dot += x * v[i];
      w[i] += x * factor;
    }
    w[j] = tau * dot;
  }
  for (Index i = 0; i < n; ++i) overlap += w[i] * v[i];
  overlap *= tau * 0.5f;
  for (Index i = 0; i < n; ++i) w[i] -= overlap * v[i];
  for (Index j = 0; j < n; ++j) {
    const V vj = v[j], wj = w[j];
    for (Index i = j; i < n; ++i) a(i, j) = a(i, j) - v[i] * wj - w[i] * vj;
  }
}

// Leaves the reflections below the subdiagonal of a.
template <class V>
TENURE_KERNEL void tridiagonalize(Matrix<V> a, Matrix<V> d, Matrix<V> e, Matrix<V> taus) {
  for (Index k = 0; k < a.rows - 1; ++k) {
    const Matrix<V> v = column(a, k + 1, k);
    taus[k] = make_reflection(v);
    e[k] = v[0];
    v[0] = splat<V>(1);
    if (v.cols > 1) reflect_symmetric(corner(a, k + 1, k + 1), v, taus[k], d);
  }
  for (Index k = 0; k < a.rows; ++k) d[k] = a(k, k);
  e[a.rows - 1] = V{};
}

// The first rotation is that of the shifted matrix. The rest chase the bulge that it makes out of the window.
template <class V>
TENURE_INLINE void tridiagonal_sweep(const Window<V>& window, const Matrix<V>& d, const Matrix<V>& e,
                                     const Matrix<V>& vectors) {
  const V gap = (window.upper - window.lower) * 0.5f, square = window.coupling * window.coupling;
  const V root = sqrt(gap * gap + square),
          shift = window.lower - square / (gap < 0 ? gap - root : gap + root);
  V position = splat<V>(-1), above{}, bulge{};
  for (Index k = 0; k < d.cols - 1; ++k) {
    position += 1;
    const Mask<V> active = window.holds(position), starts = position == window.first;
    if (!any(active)) continue;
    const Rotation<V> g(starts ? d[k] - shift : above, starts ? e[k] : bulge, active);
    if (k > 0) e[k - 1] = active & !starts ? g.length : e[k - 1];
    const V t = g.s * (d[k + 1] - d[k]) + g.c * (2 * e[k]);
    d[k] += g.s * t;
    d[k + 1] -= g.s * t;
    e[k] = above = g.c * t - e[k];
    bulge = g.s * e[k + 1];
    e[k + 1] *= g.c;
    g.turn_columns(vectors, k);
  }
}

template <class V>
TENURE_KERNEL Mask<V> eigh(Matrix<V> a, Matrix<V> work, Matrix<V> values, Matrix<V> vectors) {
  const Matrix<V> e = row(work, 0), taus = row(work, 1);
  const Mask<V> finite = lower_is_finite(a);
  for (Index j = 0; j < a.cols; ++j) {
    for (Index i = 0; i < j; ++i) a(i, j) = V{};  // It must have no say in the scale.
  }
  const V scale = normalize(a, finite);
  tridiagonalize(a, values, e, taus);
  if (vectors.cols > 0) multiply_inner_reflections(vectors, a, taus);
  const Mask<V> failed = sweep_until_diagonal(values, e, epsilon<V>() * 0.5f, [&](const Window<V>& window) {
    tridiagonal_sweep(window, values, e, vectors);
  });
  sort_columns<true>(values, vectors, nothing(a));
  const V inverse = 1 / scale;
  for (Index k = 0; k < values.cols; ++k) values[k] = (values[k] + V{}) * inverse;
  poison(values, failed | !finite);
  settle(vectors, finite & !failed);
  return failed;
}

template <class V>
TENURE_KERNEL Mask<V> eigvalsh(Matrix<V> a, Matrix<V> work, Matrix<V> values) {
  return eigh(a, work, values, nothing(a));
}

}  // namespace tenure::TENURE_ISA

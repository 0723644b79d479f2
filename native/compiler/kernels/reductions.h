// Each of these reduces row i of a, which is not empty, to out[i].
#pragma once

#include "elementwise.h"
#include "floats.h"

namespace tenure::TENURE_ISA {

// Combining runs of 32 first keeps the rounding error of a long sum down, and lets the runs overlap.
template <auto combine, class V, class Term>
TENURE_INLINE V combine_terms(Index count, Term term) {
  V total{};
  for (Index first = 0; first < count; first += 32) {
    V run = term(first);
    for (Index j = first + 1; j < lesser(first + 32, count); ++j) run = combine(run, term(j));
    total = first == 0 ? run : combine(total, run);
  }
  return total;
}

template <auto combine, class V>
TENURE_KERNEL void reduce(Matrix<V> out, Matrix<V> a) {
  for (Index i = 0; i < a.rows; ++i)
    out[i] = combine_terms<combine, V>(a.cols, [&](Index j) { return a(i, j); });
}

// clang-format off
template <class V> TENURE_KERNEL void sum(Matrix<V> out, Matrix<V> a) { reduce<add<V>>(out, a); }
template <class V> TENURE_KERNEL void prod(Matrix<V> out, Matrix<V> a) { reduce<multiply<V>>(out, a); }
template <class V> TENURE_KERNEL void max(Matrix<V> out, Matrix<V> a) { reduce<maximum<V>>(out, a); }
template <class V> TENURE_KERNEL void min(Matrix<V> out, Matrix<V> a) { reduce<minimum<V>>(out, a); }
// clang-format on

// A product that leaves the range of floats only if the result does.
template <class V>
TENURE_KERNEL void scaled_prod(Matrix<V> out, Matrix<V> a) {
  for (Index i = 0; i < a.rows; ++i) {
    V product = splat<V>(1), exponent{};
    for (Index j = 0; j < a.cols; ++j) {
      const V inward = scale_for(absolute(a(i, j))), next = product * (a(i, j) * inward);
      const V again = scale_for(absolute(next));
      product = next * again;
      exponent -= exponent_of(inward) + exponent_of(again);
    }
    const V limit = splat<V>(kExponentBias<V> - 1), first = clamp(exponent, -limit, limit);
    out[i] = product * power_of_two(first) * power_of_two(clamp(exponent - first, -limit, limit));
  }
}

// 1 if a sum of squares is sound. If it overflowed or may have underflowed, a power of two by which to scale
// its numbers so that it does neither.
template <class V>
TENURE_INLINE V scale_for_squares(V total) {
  const V factor = by_format<V>(0x1p90, 0x1p600);
  return total == infinity<V>()                     ? 1 / factor
         : total < by_format<V>(0x1p-100, 0x1p-960) ? factor
                                                    : splat<V>(1);
}

// The Euclidean length.
template <class V>
TENURE_KERNEL void norm(Matrix<V> out, Matrix<V> a) {
  for (Index i = 0; i < a.rows; ++i) {
    const V total = combine_terms<add<V>, V>(a.cols, [&](Index j) { return a(i, j) * a(i, j); });
    const V scale = scale_for_squares(total);
    out[i] = sqrt(total);
    if (!any(scale != 1)) continue;
    const V scaled =
        combine_terms<add<V>, V>(a.cols, [&](Index j) { return (a(i, j) * scale) * (a(i, j) * scale); });
    out[i] = scale != 1 ? sqrt(scaled) / scale : out[i];
  }
}

}  // namespace tenure::TENURE_ISA

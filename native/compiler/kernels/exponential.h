// Exponentials and logarithms. Each polynomial is a Chebyshev fit to the function that its comment names.
#pragma once

#include "floats.h"

namespace tenure::TENURE_ISA {

// The unevaluated sum high + low carries about 1.5 times the precision of V, as in double-word arithmetic.
// `high` uses half of its significand, so the product of two is exact.
template <class V>
struct Long {
  V high, low;

  // `large` is zero, or at least as large as `small`.
  static TENURE_INLINE Long sum(V large, V small, V rest = V{}) {
    const V high = upper_half(large + small);
    return {high, ((large - high) + small) + rest};
  }
  TENURE_INLINE Long operator+(Long small) const { return sum(high, small.high, low + small.low); }
  TENURE_INLINE Long operator*(Long x) const { return sum(high * x.high, low * x.high + rounded() * x.low); }
  TENURE_INLINE V rounded() const { return high + low; }
};

// n log 2, for a whole n in the range of exponents.
template <class V>
TENURE_INLINE Long<V> times_log_two(V n) {
  return {n * by_format<V>(0x1.62ep-1, 0x1.62e43p-1),
          n * by_format<V>(0x1.0bfbe8p-15, -0x1.05c610ca86c39p-29)};
}

// exp(high + low) as 2ⁿ (1 + first + rest).
template <class V>
struct Exponential {
  V n, first, rest;

  TENURE_INLINE Exponential(V high, V low) : n(nearest((high + low) * splat<V>(1.4426950408889634))) {
    const Long<V> whole = times_log_two(n);
    first = high - whole.high;
    const V correction = low - whole.low, r = first + correction;
    // (exp(r) - 1 - r) / r² on ±0.35
    const V fit = kSingle<V>
                      ? polynomial(r, 0.5, 0.16666667, 0.041666456, 0.0083333105, 0.0013934532, 0.0001989197)
                      : polynomial(r, 0.5, 0.1666666666666667, 0.04166666666666667, 0.008333333333325551,
                                   0.0013888888888883332, 0.00019841269876840357, 2.480158732699005e-05,
                                   2.755725286336732e-06, 2.755727183153613e-07, 2.5106262550879078e-08,
                                   2.0915433598076003e-09);
    rest = correction + r * r * fit;
  }
};

template <class V>
TENURE_INLINE V exp_of_sum(V high, V low) {
  // Lanes out of range compute exp(0), since arithmetic that underflows is slow.
  const V x = high + low;
  const Mask<V> beyond = absolute(x) > by_format<V>(104, 746);
  const Exponential<V> e(beyond ? V{} : high, beyond ? V{} : low);
  const V leading = 1 + e.first, fraction = leading + (((1 - leading) + e.first) + e.rest);
  const V half = nearest(e.n * 0.5f);  // 2ⁿ itself may be out of range.
  return beyond ? (x > 0 ? infinity<V>() : V{}) : fraction * power_of_two(half) * power_of_two(e.n - half);
}

template <class V>
TENURE_INLINE V exp(V x) {
  return exp_of_sum(x, -V{});
}

template <class V>
TENURE_INLINE V expm1(V x) {
  const Exponential<V> e(clamp(x, splat<V>(-40), by_format<V>(89, 710)), -V{});
  const V half = power_of_two(e.n - 1);
  const V result = 2 * ((half * e.first + (half - 0.5f)) + half * e.rest);
  return absolute(x) < epsilon<V>() * 0.25f ? x : result;
}

template <class V>
TENURE_INLINE V tanh(V x) {
  const V t = expm1(2 * at_most(absolute(x), splat<V>(20)));
  return copysign(t / (t + 2), x);
}

// A positive, finite x as 2ⁿ (1 + f), where 1 + f lies between √½ and √2.
template <class V>
struct Binade {
  V n, f;

  TENURE_INLINE explicit Binade(V x) {
    const Mask<V> subnormal = x < smallest_normal<V>();
    const V normal = absolute(x) * (subnormal ? first_whole<V>() : splat<V>(1));
    const Bits<V> exponent = bits(normal) & bits(infinity<V>());
    const V fraction = from_bits((bits(normal) ^ exponent) | bits(splat<V>(1)));
    n = exponent_of(normal);
    n = subnormal ? n - kFractionBits<V> : n;
    const Mask<V> upper = fraction > splat<V>(1.4142135623730951);
    n = upper ? n + 1 : n;
    f = (upper ? fraction * 0.5f : fraction) - 1;
  }
};

// log(1 + f) = 2 atanh(s) = 2 s + s³ (2/3 + log_series(s²)), where s = f / (2 + f) and s² < 0.0295.
template <class V>
TENURE_INLINE V log_series(V z) {
  return z * (kSingle<V> ? polynomial(z, 0.4, 0.2857153, 0.22204751, 0.19120778)
                         : polynomial(z, 0.4, 0.2857142857142937, 0.22222222221654733, 0.1818181833565416,
                                      0.15384594934597917, 0.13334806212100603, 0.11706195689881364,
                                      0.11723603622905411));
}

// A logarithm of x that holds where x is positive and finite, completed for all other x.
template <class V>
TENURE_INLINE V with_special_logs(V x, V logarithm) {
  const V special = x == 0 ? -infinity<V>() : x < 0 ? not_a_number<V>() : x;
  return (x > 0) & (x < infinity<V>()) ? logarithm : special;
}

// log(1 + f) - f + small
template <class V>
TENURE_INLINE V log_excess(V f, V small) {
  const V s = f / (2 + f), z = s * s;
  // 2 s = f - s f, which keeps the rounding of s out of the leading term.
  return small - s * (f - z * (splat<V>(2.0 / 3) + log_series(z)));
}

// log(x) + small
template <class V>
TENURE_INLINE V log_plus(V x, V small) {
  const Binade<V> b(x);
  const Long<V> whole = times_log_two(b.n);
  return with_special_logs(x, whole.high + (b.f + log_excess(b.f, whole.low + small)));
}

// The logarithm to another base, given log(2) and log(e) in that base. The leading products are exact, so a
// power of the base gives a whole number.
template <class V>
TENURE_INLINE V log_to_base(V x, Long<V> of_two, Long<V> of_e) {
  const Binade<V> b(x);
  const V upper = upper_half(b.f), rest = log_excess(b.f, b.f - upper);
  const V large = b.n * of_two.high, small = upper * of_e.high, sum = large + small;
  const V low = b.n * of_two.low + upper * of_e.low + rest * of_e.rounded();
  return with_special_logs(x, sum + (((large - sum) + small) + low));
}

template <class V>
TENURE_INLINE V log2(V x) {
  return log_to_base<V>(x, {splat<V>(1), V{}}, {splat<V>(0x1.714p+0), splat<V>(0x1.47652b82fe177p-12)});
}

template <class V>
TENURE_INLINE V log10(V x) {
  return log_to_base<V>(x, {splat<V>(0x1.344p-2), splat<V>(0x1.3509f79fef312p-18)},
                        {splat<V>(0x1.bccp-2), splat<V>(-0x1.09d5b235e39abp-15)});
}

template <class V>
TENURE_INLINE V cbrt(V x) {
  // x = 2³ᵏ a, where a lies between 0.35 and 2.83.
  const Binade<V> b(absolute(x));
  const V k = nearest(b.n * splat<V>(1.0 / 3)), a = (1 + b.f) * power_of_two(b.n - 3 * k);
  V root = polynomial(a, 0.4885, 0.7161, -0.2393, 0.0366);
  const V cube = root * root * root;
  root -= root * (cube - a) / (2 * cube + a);  // A step of Halley's method triples the digits.
  // The square of half the digits is exact, which leaves the last step a single rounding.
  const V guess = upper_half(root), square = guess * guess, quotient = a / square;
  root = guess + guess * (quotient - guess) / (2 * guess + quotient);
  return (x != 0) & (absolute(x) < infinity<V>()) ? copysign(root * power_of_two(k), x) : x;
}

template <class V>
TENURE_INLINE V log(V x) {
  return log_plus(x, -V{});
}

template <class V>
TENURE_INLINE V log1p(V x) {
  const V sum = 1 + x;
  return sum == 1 ? x : log_plus(sum, (x - (sum - 1)) / sum);
}

// x is positive and finite.
template <class V>
TENURE_INLINE Long<V> long_log(V x) {
  const Binade<V> b(x);
  const Long<V> divisor = Long<V>::sum(splat<V>(2), b.f);
  const V inverse = 1 / (2 + b.f), high = upper_half(b.f * inverse), third = upper_half(splat<V>(2.0 / 3));
  const Long<V> s{high, ((b.f - high * divisor.high) - high * divisor.low) * inverse}, z = s * s;
  const Long<V> series = Long<V>::sum(third, log_series(z.rounded()), (2 - 3 * third) / 3);
  return times_log_two(b.n) + (Long<V>{2 * s.high, 2 * s.low} + s * z * series);
}

template <class V>
TENURE_INLINE V power(V x, V y) {
  // Beyond this, every power of a number other than 1 is out of range.
  const V size = absolute(x), limit = by_format<V>(0x1p40, 0x1p70);
  const Long<V> exponent = Long<V>::sum(clamp(y, -limit, limit), V{}) * long_log(size);
  V result = exp_of_sum(exponent.high, exponent.low);
  result = size == 0 ? (y < 0 ? infinity<V>() : V{}) : result;
  result = size == infinity<V>() ? (y < 0 ? V{} : size) : result;
  const Mask<V> whole = rint(y) == y, odd = whole & (rint(y * 0.5f) * 2 != y);
  result = odd ? copysign(result, x) : result;
  result = ((x < 0) & (size < infinity<V>()) & !whole) | (x != x) | (y != y) ? not_a_number<V>() : result;
  return (x == 1) | (y == 0) ? splat<V>(1) : result;
}

template <class V>
TENURE_INLINE V exp2(V x) {
  return power(splat<V>(2), x);
}

}  // namespace tenure::TENURE_ISA

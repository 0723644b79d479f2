// The floating-point formats, and the functions that are exact in them.
#pragma once

#include "lane.h"

namespace tenure::TENURE_ISA {

template <class V>
inline constexpr bool kSingle = sizeof(Scalar<V>) == 4;
template <class V>
inline constexpr int kFractionBits = kSingle<V> ? 23 : 52;
template <class V>
inline constexpr int kExponentBias = kSingle<V> ? 127 : 1023;

// A constant that depends on the format.
template <class V>
TENURE_INLINE V by_format(double for_float, double for_double) {
  return splat<V>(kSingle<V> ? for_float : for_double);
}

// clang-format off
template <class V> TENURE_INLINE V epsilon() { return by_format<V>(0x1p-23, 0x1p-52); }
template <class V> TENURE_INLINE V smallest_normal() { return by_format<V>(0x1p-126, 0x1p-1022); }
// Floats of this size are 1 apart, so adding it rounds a small x to an integer, held in the lowest bits.
template <class V> TENURE_INLINE V first_whole() { return by_format<V>(0x1p23, 0x1p52); }
// These three let a NaN in x through, and ignore one in a limit.
template <class V> TENURE_INLINE V at_least(V x, V low) { return low > x ? low : x; }
template <class V> TENURE_INLINE V at_most(V x, V high) { return high < x ? high : x; }
template <class V> TENURE_INLINE V clamp(V x, V low, V high) { return at_most(at_least(x, low), high); }
// clang-format on

// The nearest whole number to a small x.
template <class V>
TENURE_INLINE V nearest(V x) {
  const V shift = first_whole<V>() * 1.5f;
  return (x + shift) - shift;
}

template <class V>
TENURE_INLINE V rint(V x) {
  const V size = absolute(x), shift = first_whole<V>();
  return size < shift ? copysign((size + shift) - shift, x) : x;
}

template <class V>
TENURE_INLINE V floor(V x) {
  const V whole = rint(x);
  return whole > x ? whole - 1 : whole;
}

// n is whole, and the result is normal.
template <class V>
TENURE_INLINE V power_of_two(V n) {
  return from_bits(bits(n + (first_whole<V>() + kExponentBias<V>)) << kFractionBits<V>);
}

// The exponent of a positive, normal x.
template <class V>
TENURE_INLINE V exponent_of(V x) {
  return from_bits(bits(x) >> kFractionBits<V> | bits(first_whole<V>())) -
         (first_whole<V>() + kExponentBias<V>);
}

// The power of two that brings a size into [1, 4), or as near as a normal number can. Its inverse is normal
// too.
template <class V>
TENURE_INLINE V scale_for(V size) {
  const V least = smallest_normal<V>();
  return 1 / clamp(from_bits(bits(size) & bits(infinity<V>())), least, 1 / least);
}

// The upper half of x's digits. A product of two such halves is exact, so it does not matter whether the
// compiler fuses it with a sum.
template <class V>
TENURE_INLINE V upper_half(V x) {
  return from_bits(bits(x) & -(1 << (kFractionBits<V> / 2 + 1)));
}

// Horner's rule evaluates the polynomial. The coefficients are given from the lowest power up.
template <class V, class... Rest>
TENURE_INLINE V polynomial(V x, double first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return splat<V>(first);
  } else {
    return splat<V>(first) + x * polynomial(x, rest...);
  }
}

// The platform's functions, for the rare arguments whose reduction needs very many digits.
#ifdef __CUDACC_RTC__
#define TENURE_PLATFORM(function) ::function
#else
#define TENURE_PLATFORM(function) __builtin_##function
#endif

// `result`, but with function(inputs...) in the masked lanes. The function takes doubles.
template <class V, class Function, class... Inputs>
TENURE_INLINE V redo_where(Mask<V> mask, V result, Function function, Inputs... inputs) {
  if (!any(mask)) return result;
  if constexpr (sizeof(V) == sizeof(Scalar<V>)) {
    result = static_cast<V>(function(inputs...));
  } else {
    for (unsigned lane = 0; lane < sizeof(V) / sizeof(Scalar<V>); ++lane) {
      if (mask[lane]) result[lane] = static_cast<Scalar<V>>(function(inputs[lane]...));
    }
  }
  return result;
}

template <class V>
TENURE_INLINE V fmod(V a, V b) {
  // Each product is exact if the quotient fits in half a significand. Other lanes go to the platform's fmod.
  const V x = absolute(a), y = absolute(b), times = nearest(x / y), upper = upper_half(y);
  const V rest = (x - times * upper) - times * (y - upper);
  const Mask<V> hard = (times > by_format<V>(0x1p9, 0x1p24)) | (x + y > by_format<V>(0x1p126, 0x1p1022));
  const auto exact = [](double p, double q) { return TENURE_PLATFORM(fmod)(p, q); };
  return redo_where(hard, copysign(rest < 0 ? rest + y : rest, a), exact, a, b);
}

}  // namespace tenure::TENURE_ISA

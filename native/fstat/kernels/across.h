// Operations across SIMD lanes, with scalar forms for the GPU.
#pragma once

#include "compiler/kernels/lane.h"

// The sums of a window stay in registers only if the loops over them are unrolled.
#ifdef __CUDACC_RTC__
#define TENURE_EACH_SUM _Pragma("unroll")
#else
#define TENURE_EACH_SUM _Pragma("GCC unroll 16")
#endif

namespace tenure::TENURE_ISA {

TENURE_INLINE double last_lane(double x) { return x; }

// Sets x[k] to table[stride * index + k] in each lane.
template <int size>
TENURE_INLINE void gather(double (&x)[size], const double* table, int stride, double index) {
  TENURE_EACH_SUM
  for (int k = 0; k < size; ++k) x[k] = table[stride * static_cast<Index>(index) + k];
}

#ifndef __CUDACC_RTC__

using Doubles = Vector<double>;
inline constexpr int kColumnsAtOnce = sizeof(Doubles) / sizeof(double);

TENURE_INLINE double last_lane(Doubles x) { return x[kColumnsAtOnce - 1]; }

template <class V, class T>
TENURE_INLINE V load(const T* address) {
  V x;
  __builtin_memcpy(&x, address, sizeof x);
  return x;
}

template <class V, class T>
TENURE_INLINE void store(T* address, V x) {
  __builtin_memcpy(address, &x, sizeof x);
}

// Returns the lanes first, first + 1, and so on.
TENURE_INLINE Doubles count_from(double first) {
  constexpr double steps[] = {0, 1, 2, 3, 4, 5, 6, 7};
  return first + load<Doubles>(steps);
}

// Concatenates the pairs of doubles at `offset` in rows 0, 2, 4 and so on.
TENURE_INLINE Doubles load_pairs(const double* const* rows, int offset) {
  const auto pair = [&](int row) { return load<Vector<double, 16>>(rows[row] + offset); };
#if defined(__AVX512F__)
  __m512d x = _mm512_castpd128_pd512(pair(0));
  x = _mm512_mask_broadcast_f64x2(x, 0x0c, pair(2));
  x = _mm512_mask_broadcast_f64x2(x, 0x30, pair(4));
  return _mm512_mask_broadcast_f64x2(x, 0xc0, pair(6));
#elif defined(__AVX2__)
  return _mm256_insertf128_pd(_mm256_castpd128_pd256(pair(0)), pair(2), 1);
#else
  return pair(0);
#endif
}

// This transposes rows into lanes without a gather instruction. Inserting a pair from memory costs no
// shuffle, so each result takes only the one that interleaves the even rows with the odd.
template <int size>
TENURE_INLINE void gather(Doubles (&x)[size], const double* table, int stride, Doubles index) {
  const auto offsets = __builtin_convertvector(index * stride, Vector<int, kVectorBytes / 2>);
  const double* rows[kColumnsAtOnce];
  TENURE_EACH_SUM
  for (int lane = 0; lane < kColumnsAtOnce; ++lane) rows[lane] = table + offsets[lane];
  TENURE_EACH_SUM
  for (int k = 0; k < size; k += 2) {
    const Doubles even = load_pairs(rows, k), odd = load_pairs(rows + 1, k);
#if defined(__AVX512F__)
    x[k] = __builtin_shufflevector(even, odd, 0, 8, 2, 10, 4, 12, 6, 14);
    x[k + 1] = __builtin_shufflevector(even, odd, 1, 9, 3, 11, 5, 13, 7, 15);
#elif defined(__AVX2__)
    x[k] = __builtin_shufflevector(even, odd, 0, 4, 2, 6);
    x[k + 1] = __builtin_shufflevector(even, odd, 1, 5, 3, 7);
#else
    x[k] = Doubles{even[0], odd[0]};
    x[k + 1] = Doubles{even[1], odd[1]};
#endif
  }
}

#endif

}  // namespace tenure::TENURE_ISA

// Passes over the whole of a row-major or column-major matrix, in the order of memory.
#pragma once

#include <cstring>

#include "compiler/serial/fortran.h"

namespace tenure::TENURE_ISA {

template <class T>
__attribute__((noinline)) bool is_finite(Matrix<T> a) {
  a = as_stored(a);
  // The carry out of a full exponent reaches the sign. Compilers vectorise this, but no sum of floats.
  using Word = std::make_unsigned_t<Bits<T>>;
  const Word exponent = bits(infinity<T>()), unit = exponent & -exponent;
  Word carries = 0;
  for (Index j = 0; j < a.cols; ++j) {
    const T* const column = a.data + j * a.col_stride;
    for (Index i = 0; i < a.rows; ++i) carries |= (bits(column[i]) & exponent) + unit;
  }
  return static_cast<Bits<T>>(carries) >= 0;
}

// Whether every element is finite, and is zero or at least `least` in size.
template <class T>
__attribute__((noinline)) bool is_moderate(Matrix<T> a, T least) {
  a = as_stored(a);
  const Bits<T> low = bits(least), high = bits(infinity<T>()) - 1;
  Bits<T> signs = 0;
  for (Index j = 0; j < a.cols; ++j) {
    const T* const column = a.data + j * a.col_stride;
    for (Index i = 0; i < a.rows; ++i) {
      const Bits<T> size = bits(absolute(column[i]));
      signs |= (high - size) | ((size - low) & -size);
    }
  }
  return signs >= 0;
}

template <class T>
__attribute__((noinline)) void fill(Matrix<T> a, T value) {
  a = as_stored(a);
  for (Index j = 0; j < a.cols; ++j) {
    T* const column = a.data + j * a.col_stride;
    for (Index i = 0; i < a.rows; ++i) column[i] = value;
  }
}

template <class... Matrices>
void fill_with_nan(Matrices... results) {
  (fill(results, not_a_number<std::remove_pointer_t<decltype(results.data)>>()), ...);
}

template <class T>
__attribute__((noinline)) void assign(Matrix<T> to, Matrix<T> from) {
  if (to.rows == 0) return;
  if (!is_column_major(to)) {
    to = to.transposed();
    from = from.transposed();
  }
  if (is_column_major(from)) {
    for (Index j = 0; j < to.cols; ++j) std::memmove(&to(0, j), &from(0, j), to.rows * sizeof(T));
    return;
  }
  // A few rows at a time, so that each cache line is used whole before it is evicted.
  for (Index top = 0; top < to.rows; top += 16) {
    for (Index j = 0; j < to.cols; ++j) {
      for (Index i = top; i < lesser(top + 16, to.rows); ++i) to(i, j) = from(i, j);
    }
  }
}

template <class T>
__attribute__((noinline)) void clear_below_diagonal(Matrix<T> a) {
  if (is_column_major(a)) {
    for (Index j = 0; j < lesser(a.cols, a.rows - 1); ++j)
      std::memset(&a(j + 1, j), 0, (a.rows - j - 1) * sizeof(T));
  } else {
    for (Index i = 1; i < a.rows; ++i) std::memset(&a(i, 0), 0, lesser(i, a.cols) * sizeof(T));
  }
}

// Calls visit(a(i, j), a(j, i)) for each element below the diagonal of a square matrix.
template <class T, class Visit>
void for_each_mirror_pair(Matrix<T> a, Visit visit) {
  for (Index left = 0; left < a.cols; left += 16) {
    for (Index i = left + 1; i < a.rows; ++i) {
      for (Index j = left; j < lesser(left + 16, i); ++j) visit(a(i, j), a(j, i));
    }
  }
}

}  // namespace tenure::TENURE_ISA

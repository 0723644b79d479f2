// Reads and writes rows of a table, by indices that differ from system to system.
#pragma once

#include "elements.h"
#include "matrix.h"

namespace tenure::TENURE_ISA {

template <class V>
inline constexpr int kLanesOf = sizeof(V) / sizeof(Scalar<V>);

template <class V>
TENURE_INLINE Scalar<V>& in_lane(V& cell, int lane) {
  return reinterpret_cast<Scalar<V>*>(&cell)[lane];
}

// An index is clipped into the table, and NaN counts as 0. The second bound is in integers, since the last
// row of a long table may round up as a float.
template <class T>
TENURE_INLINE Index row_at(T index, Index rows) {
  return index >= T(rows) ? rows - 1 : index > 0 ? lesser(Index(index), rows - 1) : 0;
}

template <class V>
TENURE_KERNEL void take(Matrix<V> out, Matrix<V> table, Matrix<V> indices) {
  for (Index i = 0; i < out.rows; ++i) {
    for (int lane = 0; lane < kLanesOf<V>; ++lane) {
      const Index row = row_at(in_lane(indices[i], lane), table.rows);
      in_lane(out(i, 0), lane) = in_lane(table(row, 0), lane);
      for (Index j = 1; j < out.cols; ++j) in_lane(out(i, j), lane) = in_lane(table(row, j), lane);
    }
  }
}

// As `take` for one lane, from a table that lies in an argument.
template <class V, class Stored>
TENURE_INLINE void gather_lane(Matrix<V> out, Matrix<Stored> table, Matrix<V> indices, int lane) {
  if (out.cols == 1) {  // A loop over one column would cost more than the element does.
    for (Index i = 0; i < out.rows; ++i) {
      const Index row = row_at(in_lane(indices[i], lane), table.rows);
      in_lane(out(i, 0), lane) = from_element<Scalar<V>>(table(row, 0));
    }
    return;
  }
  for (Index i = 0; i < out.rows; ++i) {
    const Index row = row_at(in_lane(indices[i], lane), table.rows);
    for (Index j = 0; j < out.cols; ++j) in_lane(out(i, j), lane) = from_element<Scalar<V>>(table(row, j));
  }
}

// The table of a system outside the mask stays as it is.
template <bool adds, class V>
TENURE_INLINE void scatter(Matrix<V> table, Matrix<V> indices, Matrix<V> rows, Matrix<V> mask) {
  for (int lane = 0; lane < kLanesOf<V>; ++lane) {
    if (in_lane(mask[0], lane) == 0) continue;
    for (Index i = 0; i < rows.rows; ++i) {
      const Index row = row_at(in_lane(indices[i], lane), table.rows);
      for (Index j = 0; j < rows.cols; ++j) {
        Scalar<V>& element = in_lane(table(row, j), lane);
        element = adds ? element + in_lane(rows(i, j), lane) : in_lane(rows(i, j), lane);
      }
    }
  }
}

template <class V>
TENURE_KERNEL void put(Matrix<V> table, Matrix<V> indices, Matrix<V> rows, Matrix<V> mask) {
  scatter<false>(table, indices, rows, mask);
}

template <class V>
TENURE_KERNEL void put_add(Matrix<V> table, Matrix<V> indices, Matrix<V> rows, Matrix<V> mask) {
  scatter<true>(table, indices, rows, mask);
}

}  // namespace tenure::TENURE_ISA

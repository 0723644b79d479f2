// Turns a kernel, which takes matrices, into a step of a program.
#pragma once

#include <type_traits>
#include <utility>

#include "compiler/kernels/matrix.h"
#include "compiler/steps/families.h"

namespace tenure::TENURE_ISA {

template <class T>
inline constexpr int kLanes = kVectorBytes / sizeof(T);

template <class T>
TENURE_INLINE Matrix<T> matrix_at(char* base, const Operand& x, const Frame& frame) {
  return {reinterpret_cast<T*>(base) + x.offset + x.advance * frame.turn, x.rows, x.cols, x.row_stride,
          x.col_stride};
}

// An operand of a tiled step lies in scratch. One of a serial step may also lie in an argument.
template <class V>
TENURE_INLINE Matrix<V> matrix(const Operand& x, const Frame& frame) {
  const bool in_argument = std::is_arithmetic_v<V> && x.argument >= 0;
  return matrix_at<V>(in_argument ? frame.systems[x.argument][0] : frame.scratch, x, frame);
}

template <class M>
TENURE_INLINE void report(M failed, const Step& step, Frame& frame) {
  if constexpr (std::is_arithmetic_v<M>) {
    if (failed && !frame.status[0]) frame.status[0] = step.failure;
  } else if (any(failed)) {
    for (unsigned lane = 0; lane < sizeof(M) / sizeof(failed[0]); ++lane) {
      if (failed[lane] && !frame.status[lane] && !(frame.dormant >> lane & 1))
        frame.status[lane] = step.failure;
    }
  }
}

template <class Result, class V, class... Rest>
constexpr int arity(Result (*)(V, Rest...)) {
  return 1 + sizeof...(Rest);
}

// A kernel that can fail returns the mask of the lanes that did.
template <class V, auto kernel>
void adapt(const Step& step, Frame& frame) {
  [&]<int... i>(std::integer_sequence<int, i...>) {
    if constexpr (std::is_void_v<decltype(kernel(matrix<V>(step.operands[i], frame)...))>) {
      kernel(matrix<V>(step.operands[i], frame)...);
    } else {
      report(kernel(matrix<V>(step.operands[i], frame)...), step, frame);
    }
  }(std::make_integer_sequence<int, arity(kernel)>{});
}

// The entry of a kernel whose serial step, if any, is in another family.
#define TILED(name) {#name, adapt<Vector<T>, name<Vector<T>>>, nullptr}

}  // namespace tenure::TENURE_ISA

#include "compiler/kernels/elementwise.h"

#include "compiler/kernels/exponential.h"
#include "compiler/kernels/trigonometric.h"
#include "compiler/serial/unaligned.h"
#include "compiler/steps/adapt.h"

namespace tenure::TENURE_ISA {
namespace {

template <class V, auto function>
void tiled(const Step& step, Frame& frame) {
  [&]<int... i>(std::integer_sequence<int, i...>) {
    map<function>(matrix<V>(step.operands[0], frame), matrix<V>(step.operands[i + 1], frame)...);
  }(std::make_integer_sequence<int, arity(function)>{});
}

// Whole vectors, one after another or all the same, at any alignment.
template <class T>
struct Strip {
  const T* data;
  Index step;

  TENURE_INLINE Vector<T> operator[](Index k) const { return vector_at(data + k * step); }
};

template <class T>
using StripFunction = void (*)(T* out, const Strip<T>* inputs, Index vectors);

template <class T, auto function>
void map_strips(T* out, const Strip<T>* inputs, Index vectors) {
  [&]<int... i>(std::integer_sequence<int, i...>) {
    const Strip<T> strips[] = {inputs[i]...};
    for (Index k = 0; k < vectors; ++k) {
      const Vector<T> result = function(strips[i][k]...);
      __builtin_memcpy(out + k * kLanes<T>, &result, sizeof(result));
    }
  }(std::make_integer_sequence<int, arity(function)>{});
}

// Calls visit(element, position) for `count` elements of a, row by row from a(i, j) on.
template <class T, class Visit>
TENURE_INLINE void for_each_from(const Matrix<T>& a, Index i, Index j, Index count, Visit visit) {
  for (Index done = 0; done < count; ++i, j = 0) {
    const Index run = lesser(a.cols - j, count - done);
    for (Index k = 0; k < run; ++k) visit(a(i, j + k), done + k);
    done += run;
  }
}

// One large system fills the lanes with its own elements. Long, contiguous rows are used where they lie, and
// all else passes through buffers.
template <class T>
__attribute__((noinline)) void in_strips(StripFunction<T> function, int inputs, const Step& step,
                                         const Frame& frame) {
  constexpr Index kLength = 32 * kLanes<T>;
  alignas(64) T buffers[3][kLength];
  const Matrix<T> out = matrix<T>(step.operands[0], frame);
  const bool long_rows = out.cols >= 4 * kLanes<T>;
  for (Index i = 0, j = 0, left = out.rows * out.cols; left > 0;) {
    const Index in_row = long_rows ? (out.cols - j) / kLanes<T> * kLanes<T> : 0;
    const Index count = lesser(kLength, in_row ? in_row : long_rows ? out.cols - j : left);
    const Index vectors = (count + kLanes<T> - 1) / kLanes<T>;
    Strip<T> strips[3];
    for (int input = 0; input < inputs; ++input) {
      const Matrix<T> a = matrix<T>(step.operands[input + 1], frame);
      T* const buffer = buffers[input];
      if (in_row && a.col_stride == 1) {
        strips[input] = {&a(i, j), kLanes<T>};
        continue;
      }
      // Fills the lanes past the end too.
      for (int lane = 0; lane < kLanes<T>; ++lane) buffer[(vectors - 1) * kLanes<T> + lane] = a(i, j);
      if (a.col_stride == 0 && (long_rows || a.row_stride == 0)) {
        strips[input] = {buffer + (vectors - 1) * kLanes<T>, 0};
      } else {
        for_each_from(a, i, j, count, [=](T x, Index at) { buffer[at] = x; });
        strips[input] = {buffer, kLanes<T>};
      }
    }
    if (in_row && out.col_stride == 1) {
      function(&out(i, j), strips, vectors);
    } else {
      alignas(64) T results[kLength];
      function(results, strips, vectors);
      for_each_from(out, i, j, count, [&](T& x, Index at) { x = results[at]; });
    }
    left -= count;
    for (j += count; j >= out.cols; j -= out.cols) ++i;
  }
}

template <class T, auto function>
void serial(const Step& step, Frame& frame) {
  in_strips<T>(map_strips<T, function>, arity(function), step, frame);
}

}  // namespace

#define MAP(name) {#name, tiled<Vector<T>, name<Vector<T>>>, serial<T, name<Vector<T>>>}

template <class T>
const Kernel* elementwise_kernels() {
  static constexpr Kernel kernels[] = {
      MAP(negative),
      MAP(absolute),
      MAP(sign),
      MAP(sqrt),
      MAP(cbrt),
      MAP(add),
      MAP(subtract),
      MAP(multiply),
      MAP(divide),
      MAP(minimum),
      MAP(maximum),
      MAP(copysign),
      MAP(less),
      MAP(less_equal),
      MAP(equal),
      MAP(not_equal),
      MAP(where),
      MAP(floor),
      MAP(rint),
      MAP(exp),
      MAP(exp2),
      MAP(expm1),
      MAP(log),
      MAP(log2),
      MAP(log10),
      MAP(log1p),
      MAP(tanh),
      MAP(sin),
      MAP(cos),
      MAP(tan),
      MAP(arcsin),
      MAP(arccos),
      MAP(arctan),
      MAP(power),
      MAP(arctan2),
      MAP(hypot),
      MAP(fmod),
      {"singular_where", adapt<Vector<T>, singular_where<Vector<T>>>, adapt<T, singular_where<T>>},
      {},
  };
  return kernels;
}

template const Kernel* elementwise_kernels<float>();
template const Kernel* elementwise_kernels<double>();

}  // namespace tenure::TENURE_ISA

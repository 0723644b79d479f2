// Reductions. Those of one large system use SIMD along whichever axis is contiguous.
#include "compiler/kernels/reductions.h"

#include "compiler/serial/unaligned.h"
#include "compiler/steps/adapt.h"

namespace tenure::TENURE_ISA {
namespace {

// Combines item(i) for `count` values of i, at least one, from `first` on. Halving keeps the rounding error
// of a sum logarithmic, and four totals overlap in the pipeline.
template <class Combine, class Item>
auto fold(Index first, Index count, Combine combine, Item item) -> decltype(item(0)) {
  if (count > 64) {
    const Index half = count / 8 * 4;
    const auto left = fold(first, half, combine, item);
    return combine(left, fold(first + half, count - half, combine, item));
  }
  const Index end = first + count;
  auto a = item(first++);
  if (count >= 4) {
    auto b = item(first), c = item(first + 1), d = item(first + 2);
    for (first += 3; first + 4 <= end; first += 4) {
      a = combine(a, item(first));
      b = combine(b, item(first + 1));
      c = combine(c, item(first + 2));
      d = combine(d, item(first + 3));
    }
    a = combine(combine(a, b), combine(c, d));
  }
  for (; first < end; ++first) a = combine(a, item(first));
  return a;
}

// Combines element(j) for each j below `count`. If they are contiguous, vector(j) gives several from j on.
template <class T, class Combine, class Element, class Several>
T fold_row(Index count, bool contiguous, Combine combine, Element element, Several vector) {
  const Index vectors = contiguous ? count / kLanes<T> : 0, whole = vectors * kLanes<T>;
  if (vectors < 2) return fold(0, count, combine, element);
  const Vector<T> lanes = fold(0, vectors, combine, [=](Index j) { return vector(j * kLanes<T>); });
  const T total = fold(0, kLanes<T>, combine, [&](Index lane) -> T { return lanes[lane]; });
  return whole == count ? total : combine(total, fold(whole, count - whole, combine, element));
}

// Combines term(x) over the elements x of a vector. Both functions take numbers and SIMD vectors.
template <class T, class Combine, class Term>
T reduce_row(const Matrix<T>& x, Combine combine, Term term) {
  const auto element = [=](Index j) { return term(x[j]); };
  const auto vector = [=, data = x.data](Index j) { return term(vector_at(data + j)); };
  return fold_row<T>(x.cols, x.col_stride == 1, combine, element, vector);
}

template <class T, class Combine, class Term>
void reduce_rows(const Matrix<T>& out, const Matrix<T>& a, Combine combine, Term term) {
  // Where columns are contiguous, each lane takes a row. A few columns at a time suit the prefetcher.
  const Index whole = a.row_stride == 1 && out.col_stride == 1 ? a.rows / kLanes<T> * kLanes<T> : 0;
  for (Index left = 0; whole > 0 && left < a.cols; left += 16) {
    for (Index i = 0; i < whole; i += kLanes<T>) {
      Vector<T> total =
          fold(left, lesser(16, a.cols - left), combine, [&](Index j) { return term(vector_at(&a(i, j))); });
      if (left > 0) total = combine(vector_at(&out[i]), total);
      __builtin_memcpy(&out[i], &total, sizeof(total));
    }
  }
  for (Index i = whole; i < a.rows; ++i) out[i] = reduce_row(a.block(i, 0, 1, a.cols), combine, term);
}

constexpr auto kAdd = [](auto a, auto b) { return a + b; };
constexpr auto kMultiply = [](auto a, auto b) { return a * b; };
constexpr auto kMaximum = [](auto a, auto b) { return maximum(a, b); };
constexpr auto kMinimum = [](auto a, auto b) { return minimum(a, b); };

template <class T, auto& combine>
void serial_reduce(Matrix<T> out, Matrix<T> a) {
  reduce_rows(out, a, combine, [](auto x) { return x; });
}

template <class T>
void serial_norm(Matrix<T> out, Matrix<T> a) {
  reduce_rows(out, a, kAdd, [](auto x) { return x * x; });
  for (Index i = 0; i < a.rows; ++i) {
    const T scale = scale_for_squares(out[i]);
    if (scale != 1) {
      out[i] = reduce_row(a.block(i, 0, 1, a.cols), kAdd, [=](auto x) { return (x * scale) * (x * scale); });
    }
    out[i] = sqrt(out[i]) / scale;
  }
}

// A row times a column. Unlike a call of BLAS, it can share a batch among threads.
template <class T>
void serial_dot(Matrix<T> out, Matrix<T> a, Matrix<T> b) {
  const auto element = [&](Index j) { return a[j] * b(j, 0); };
  const auto vector = [x = a.data, y = b.data](Index j) { return vector_at(x + j) * vector_at(y + j); };
  out[0] = fold_row<T>(a.cols, a.col_stride == 1 && b.row_stride == 1, kAdd, element, vector);
}

}  // namespace

template <class T>
const Kernel* reduction_kernels() {
  static constexpr Kernel kernels[] = {
      {"sum", adapt<Vector<T>, sum<Vector<T>>>, adapt<T, serial_reduce<T, kAdd>>},
      {"prod", adapt<Vector<T>, prod<Vector<T>>>, adapt<T, serial_reduce<T, kMultiply>>},
      {"max", adapt<Vector<T>, max<Vector<T>>>, adapt<T, serial_reduce<T, kMaximum>>},
      {"min", adapt<Vector<T>, min<Vector<T>>>, adapt<T, serial_reduce<T, kMinimum>>},
      {"norm", adapt<Vector<T>, norm<Vector<T>>>, adapt<T, serial_norm<T>>},
      {"scaled_prod", adapt<Vector<T>, scaled_prod<Vector<T>>>, adapt<T, scaled_prod<T>>},
      {"dot", nullptr, adapt<T, serial_dot<T>>},
      {},
  };
  return kernels;
}

template const Kernel* reduction_kernels<float>();
template const Kernel* reduction_kernels<double>();

}  // namespace tenure::TENURE_ISA

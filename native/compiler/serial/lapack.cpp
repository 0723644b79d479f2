// Factorisations of one large system. Each means what the kernel of its name does, and takes the same
// arguments, and then any workspace. LAPACK never sees a matrix that is not finite: it could loop, or print.
#include "compiler/kernels/cholesky.h"
#include "compiler/kernels/floats.h"
#include "compiler/kernels/lu.h"
#include "compiler/serial/dense.h"

namespace tenure::TENURE_ISA {
namespace {

// Some integers, and then numbers. tenure.compiler.lowering.workspace has the sizes.
template <class T>
struct Workspace {
  int* integers;
  T* numbers;
  Index size;

  Workspace(Matrix<T> cells, Index integer_count) : integers(reinterpret_cast<int*>(cells.data)) {
    const Index taken = lesser((integer_count + 15) / 16 * 16, cells.cols);  // Whole cache lines.
    numbers = cells.data + taken;
    size = cells.cols - taken;
  }
};

// Runs factorize, which says whether it succeeded, if a is finite. Returns whether it failed.
template <class T, class Factorize, class... Results>
bool attempt(Matrix<T> a, Factorize factorize, Results... results) {
  const bool finite = is_finite(a), done = finite && factorize();
  if (!done) fill_with_nan(results...);
  return finite && !done;
}

template <class T>
bool large_cholesky(Matrix<T> a) {
  clear_below_diagonal(a.transposed());
  if (!is_finite(a)) return cholesky(a);
  bool good = lapack<T>(Routine::potrf, triangle(a, true), a.rows, a.data, leading_dimension(a)) == 0;
  for (Index i = 0; i < a.rows; ++i) good &= a(i, i) > 0;  // OpenBLAS accepts a NaN that overflow made.
  if (!good) fill_with_nan(a);
  return !good;
}

template <class T>
bool has_row_below(Matrix<T> a, T least) {
  for (Index i = 0; i < a.rows; ++i) {
    Index j = 0;
    while (j < a.cols && absolute(a(i, j)) < least) ++j;
    if (j == a.cols) return true;
  }
  return false;
}

// OpenBLAS mishandles a subnormal pivot. Only a row or a column of tiny elements leaves one that is more than
// rounding error.
template <class T>
bool suits_getrf(Matrix<T> a) {
  const T least = smallest_normal<T>() / epsilon<T>();
  if (is_moderate(a, least)) return true;
  return is_finite(a) && !has_row_below(a, least) && !has_row_below(a.transposed(), least);
}

template <class T>
void large_lu(Matrix<T> a, Matrix<T> pivots, Matrix<T> cells) {
  if (!suits_getrf(a)) return lu(a, pivots);
  int* const rows = Workspace(cells, pivots.cols).integers;
  lapack<T>(Routine::getrf, a.rows, a.cols, a.data, a.rows, rows);
  for (Index k = 0; k < pivots.cols; ++k) pivots[k] = rows[k] - 1;
}

template <class T>
void qr(Matrix<T> a, Matrix<T> taus, Matrix<T> q, Matrix<T> r, Matrix<T> work) {
  if (!is_finite(a)) return fill_with_nan(q, r);
  const Index m = a.rows, k = taus.cols;
  lapack<T>(Routine::geqrf, m, a.cols, a.data, m, taus.data, work.data, work.cols);
  assign(r, a.block(0, 0, r.rows, r.cols));
  clear_below_diagonal(r);
  if (q.cols == 0) return;
  assign(q.block(0, 0, m, k), a.block(0, 0, m, k));
  lapack<T>(Routine::orgqr, m, q.cols, k, q.data, m, taus.data, work.data, work.cols);
}

template <class T>
void qr_r(Matrix<T> a, Matrix<T> taus, Matrix<T> r, Matrix<T> work) {
  qr(a, taus, a.block(0, 0, 0, 0), r, work);
}

template <class T>
bool eigh(Matrix<T> a, Matrix<T>, Matrix<T> values, Matrix<T> vectors, Matrix<T> cells) {
  const auto factorize = [&] {
    const Index n = a.rows, integers = 3 + 5 * n;
    const Workspace work(cells, integers);
    const int info = lapack<T>(Routine::syevd, vectors.cols > 0 ? 'V' : 'N', 'L', n, a.data, n, values.data,
                               work.numbers, work.size, work.integers, integers);
    assign(vectors, a);
    return info == 0;
  };
  clear_below_diagonal(a.transposed());
  return attempt(a, factorize, values, vectors);
}

template <class T>
bool eigvalsh(Matrix<T> a, Matrix<T> unused, Matrix<T> values, Matrix<T> cells) {
  return eigh(a, unused, values, a.block(0, 0, 0, 0), cells);
}

template <class T>
bool svd(Matrix<T> a, Matrix<T>, Matrix<T> u, Matrix<T> values, Matrix<T> v, Matrix<T> cells) {
  const auto factorize = [&] {
    const Index m = a.rows, n = a.cols;
    const Workspace work(cells, 8 * n);
    const char job = u.cols == 0 ? 'N' : u.cols == n ? 'S' : 'A';
    const int info = lapack<T>(Routine::gesdd, job, m, n, a.data, m, values.data, u.data, m, v.data, n,
                               work.numbers, work.size, work.integers);
    for_each_mirror_pair(v, [](T& lower, T& upper) {
      const T x = lower;
      lower = upper;
      upper = x;
    });
    return info == 0;
  };
  return attempt(a, factorize, u, values, v);
}

template <class T>
bool svdvals(Matrix<T> a, Matrix<T> unused, Matrix<T> values, Matrix<T> cells) {
  return svd(a, unused, a.block(0, 0, 0, 0), values, a.block(0, 0, 0, 0), cells);
}

template <class T>
bool least_squares(Matrix<T> a, Matrix<T>, Matrix<T> c, Matrix<T>, Matrix<T> x, Matrix<T> values, Matrix<T> b,
                   Matrix<T> cutoff, Matrix<T> cells) {
  const auto factorize = [&] {
    const Index m = a.rows, n = a.cols;
    const Workspace work(cells, 107 * n);
    assign(c, b);
    for (Index j = 0; j < c.cols; ++j) {
      if (!is_finite(c.block(0, j, m, 1))) fill_with_nan(c.block(0, j, m, 1));
    }
    int rank;
    // LAPACK would take a cutoff outside (0, 1) to mean the machine's precision.
    const T inside = cutoff[0] > 0 ? cutoff[0] : smallest_normal<T>();
    const int info = lapack<T>(Routine::gelsd, m, n, c.cols, a.data, m, c.data, m, values.data, inside, &rank,
                               work.numbers, work.size, work.integers);
    assign(x, c.block(0, 0, n, c.cols));
    if (cutoff[0] >= 1) fill(x, T(0));
    return info == 0;
  };
  return attempt(a, factorize, x, values);
}

}  // namespace

#define SERIAL(name) {#name, nullptr, adapt<T, name<T>>}

template <class T>
const Kernel* lapack_kernels() {
  static constexpr Kernel kernels[] = {
      {"cholesky", nullptr, adapt<T, large_cholesky<T>>},
      {"lu", nullptr, adapt<T, large_lu<T>>},
      SERIAL(qr),
      {"qr_complete", nullptr, adapt<T, qr<T>>},
      SERIAL(qr_r),
      SERIAL(eigh),
      SERIAL(eigvalsh),
      SERIAL(svd),
      {"svd_full", nullptr, adapt<T, svd<T>>},
      SERIAL(svdvals),
      SERIAL(least_squares),
      {},
  };
  return kernels;
}

template const Kernel* lapack_kernels<float>();
template const Kernel* lapack_kernels<double>();

}  // namespace tenure::TENURE_ISA

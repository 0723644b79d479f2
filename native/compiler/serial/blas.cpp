// Products and triangular solutions of one large system. Each means what the kernel of its name does.
#include "compiler/kernels/floats.h"
#include "compiler/serial/dense.h"

namespace tenure::TENURE_ISA {
namespace {

template <class T>
bool is_same(const Matrix<T>& a, const Matrix<T>& b) {
  return a.data == b.data && a.rows == b.rows && a.cols == b.cols && a.row_stride == b.row_stride &&
         a.col_stride == b.col_stride;
}

// out = alpha a b + beta out, where out is not read if beta is 0.
template <class T>
void multiply(Matrix<T> out, Matrix<T> a, Matrix<T> b, T alpha, T beta) {
  if (out.cols != 1 && (out.rows == 1 || !is_column_major(out))) {
    return multiply(out.transposed(), b.transposed(), a.transposed(), alpha, beta);
  }
  const Index m = out.rows, n = out.cols, k = a.cols, lda = leading_dimension(a),
              ldc = leading_dimension(out);
  if (n == 1) {
    if (beta == 0) fill(out, T(0));  // Some versions of gemv would keep a NaN.
    if (k == 0) return;
    const Index step = increment(b.transposed());
    if (m == 1) {
      out[0] = alpha * blas<T, T>(Routine::dot, k, a.data, increment(a), b.data, step) + beta * out[0];
    } else {
      blas<T>(Routine::gemv, transposition(a), as_stored(a).rows, as_stored(a).cols, alpha, a.data, lda,
              b.data, step, beta, out.data, increment(out.transposed()));
    }
  } else if (beta == 0 && is_same(a, b.transposed())) {  // Half the work, and exactly symmetric.
    blas<T>(Routine::syrk, 'L', transposition(a), n, k, alpha, a.data, lda, beta, out.data, ldc);
    for_each_mirror_pair(out, [](T lower, T& upper) { upper = lower; });
  } else {
    blas<T>(Routine::gemm, transposition(a), transposition(b), m, n, k, alpha, a.data, lda, b.data,
            leading_dimension(b), beta, out.data, ldc);
  }
}

template <class T>
void accumulate(Matrix<T> out, Matrix<T> a, Matrix<T> b, Matrix<T> c, T alpha, T beta) {
  if (beta != 0 && !is_same(out, c)) assign(out, c);
  multiply(out, a, b, alpha, beta);
}

template <class T>
void matmul(Matrix<T> out, Matrix<T> a, Matrix<T> b) {
  multiply(out, a, b, T(1), T(0));
}

template <class T, int sign>
void matmul_add(Matrix<T> out, Matrix<T> a, Matrix<T> b, Matrix<T> c) {
  accumulate(out, a, b, c, T(sign), T(1));
}

template <class T>
void gemm(Matrix<T> out, Matrix<T> a, Matrix<T> b, Matrix<T> c, Matrix<T> alphas, Matrix<T> betas) {
  const T alpha = alphas[0];
  accumulate(out, a, b, c, alpha, betas[0]);
  if (alpha != 0) return;
  // BLAS has skipped the product, but zero times NaN or infinity is NaN.
  for (Index i = 0; i < out.rows; ++i) {
    if (!is_finite(a.block(i, 0, 1, a.cols))) fill_with_nan(out.block(i, 0, 1, out.cols));
  }
  for (Index j = 0; j < out.cols; ++j) {
    if (!is_finite(b.block(0, j, b.rows, 1))) fill_with_nan(out.block(0, j, out.rows, 1));
  }
}

template <class T, bool lower, char diagonal>
void substitute(Matrix<T> b, Matrix<T> a) {
  const Index lda = leading_dimension(a);
  if (b.cols == 1) {
    return blas<T>(Routine::trsv, triangle(a, lower), transposition(a), diagonal, a.rows, a.data, lda, b.data,
                   increment(b.transposed()));
  }
  // A row-major b is the transpose of a right-hand side of xᵀ aᵀ = bᵀ.
  blas<T>(Routine::trsm, is_column_major(b) ? 'L' : 'R', triangle(a, lower),
          is_column_major(a) == is_column_major(b) ? 'N' : 'T', diagonal, as_stored(b).rows,
          as_stored(b).cols, T(1), a.data, lda, b.data, leading_dimension(b));
}

// Forward substitution. BLAS multiplies by the reciprocals of the pivots, which overflow for subnormal ones.
template <class T>
void substitute_by_division(Matrix<T> b, Matrix<T> a) {
  for (Index j = 0; j < b.cols; ++j) {
    for (Index i = 0; i < a.rows; ++i) {
      T x = b(i, j);
      for (Index k = 0; k < i; ++k) x -= a(i, k) * b(k, j);
      b(i, j) = x / a(i, i);
    }
  }
}

template <class T, bool lower>
bool solve(Matrix<T> b, Matrix<T> a) {
  bool singular = false, subnormal = false;
  for (Index i = 0; i < a.rows; ++i) {
    singular |= a(i, i) == 0;
    subnormal |= absolute(a(i, i)) < smallest_normal<T>();
  }
  if (!singular) {
    if (subnormal) {
      substitute_by_division(lower ? b : b.upside_down(), lower ? a : a.rotated());
    } else {
      substitute<T, lower, 'N'>(b, a);
    }
    return false;
  }
  bool finite = is_finite(b);
  for (Index i = 0; i < a.rows; ++i) finite &= is_finite((lower ? a : a.transposed()).block(i, 0, 1, i + 1));
  fill_with_nan(b);
  return finite;
}

template <class T>
void swap_rows(Matrix<T> b, Matrix<T> pivots) {
  for (Index k = 0; k < pivots.cols; ++k) {
    if (!(pivots[k] >= k && pivots[k] < b.rows)) return fill_with_nan(b);
  }
  const Index width = is_column_major(b) ? 4 : b.cols;  // So that the columns at hand stay in the cache.
  for (Index left = 0; left < b.cols; left += width) {
    for (Index k = 0; k < pivots.cols; ++k) {
      const Index pivot = static_cast<Index>(pivots[k]);
      for (Index j = left; j < lesser(left + width, b.cols); ++j) {
        const T x = b(k, j);
        b(k, j) = b(pivot, j);
        b(pivot, j) = x;
      }
    }
  }
}

}  // namespace

template <class T>
const Kernel* blas_kernels() {
  static constexpr Kernel kernels[] = {
      {"matmul", nullptr, adapt<T, matmul<T>>},
      {"matmul_add", nullptr, adapt<T, matmul_add<T, 1>>},
      {"matmul_subtract", nullptr, adapt<T, matmul_add<T, -1>>},
      {"gemm", nullptr, adapt<T, gemm<T>>},
      {"solve_lower", nullptr, adapt<T, solve<T, true>>},
      {"solve_upper", nullptr, adapt<T, solve<T, false>>},
      {"solve_unit_lower", nullptr, adapt<T, substitute<T, true, 'U'>>},
      {"solve_unit_upper", nullptr, adapt<T, substitute<T, false, 'U'>>},
      {"swap_rows", nullptr, adapt<T, swap_rows<T>>},
      {},
  };
  return kernels;
}

template const Kernel* blas_kernels<float>();
template const Kernel* blas_kernels<double>();

}  // namespace tenure::TENURE_ISA

// Textbook factorisations with LAPACK's conventions, for the stand-in of cuSOLVER. They share no code with
// Tenure's kernels.
#pragma once

#include <algorithm>
#include <limits>

#include "library.h"

namespace fake {

// A matrix of doubles on the host.
struct Dense : View<double> {
  std::vector<double> cells;

  Dense(long rows, long cols) : View{nullptr, rows, cols, 1, rows}, cells(rows * cols) {
    data = cells.data();
  }
  Dense(const Dense&) = delete;

  void set_identity() {
    for (long i = 0; i < std::min(rows, cols); ++i) (*this)(i, i) = 1;
  }
};

void assign(const auto& to, const auto& from) {
  for (long j = 0; j < to.cols; ++j) {
    for (long i = 0; i < to.rows; ++i) to(i, j) = from(i, j);
  }
}

// Of the lower triangle. The other is workspace, as it is for cuSOLVER's batched routine.
template <class T>
int factorize_cholesky(View<T> a) {
  CHECK(a.is_finite());
  for (long j = 0; j < a.cols; ++j) {
    for (long i = j; i < a.rows; ++i) {
      double rest = a(i, j);
      for (long k = 0; k < j; ++k) rest -= double(a(i, k)) * a(j, k);
      if (i == j && !(rest > 0)) return j + 1;
      a(i, j) = i == j ? std::sqrt(rest) : rest / a(j, j);
      if (i > j) a(j, i) = std::numeric_limits<T>::quiet_NaN();
    }
  }
  return 0;
}

// Applies I - tau v vᵀ to some columns of `to`, where v is 1 in row k and column k of `a` below that.
void reflect(const auto& a, long k, double tau, const auto& to, long first_column) {
  for (long j = first_column; j < to.cols; ++j) {
    double dot = to(k, j);
    for (long i = k + 1; i < a.rows; ++i) dot += double(a(i, k)) * to(i, j);
    to(k, j) -= tau * dot;
    for (long i = k + 1; i < a.rows; ++i) to(i, j) -= tau * dot * a(i, k);
  }
}

template <class T>
void factorize_qr(View<T> a, T* taus) {
  CHECK(a.is_finite());
  for (long k = 0; k < std::min(a.rows, a.cols); ++k) {
    double below = 0;
    for (long i = k + 1; i < a.rows; ++i) below = std::hypot(below, a(i, k));
    taus[k] = 0;
    if (below == 0) continue;
    const double alpha = a(k, k), beta = -std::copysign(std::hypot(alpha, below), alpha);
    taus[k] = (beta - alpha) / beta;
    for (long i = k + 1; i < a.rows; ++i) a(i, k) /= alpha - beta;
    a(k, k) = beta;
    reflect(a, k, taus[k], a, k + 1);
  }
}

template <class T>
void form_q(View<T> a, long reflections, const T* taus) {
  Dense q(a.rows, a.cols);
  q.set_identity();
  for (long k = reflections; k-- > 0;) reflect(a, k, taus[k], q, 0);
  assign(a, q);
}

// Rotates columns p and q of each matrix so as to clear the off-diagonal of [[pp, pq], [pq, qq]].
void rotate(long p, long q, double pp, double qq, double pq, const auto&... matrices) {
  const double angle = std::atan(2 * pq / (pp - qq)) / 2, c = std::cos(angle), s = std::sin(angle);
  for (const View<double>& m : {View<double>(matrices)...}) {
    for (long i = 0; i < m.rows; ++i) {
      const double x = m(i, p), y = m(i, q);
      m(i, p) = c * x + s * y;
      m(i, q) = c * y - s * x;
    }
  }
}

inline constexpr int kSweeps = 12;

inline std::vector<long> ascending(long count, auto key) {
  std::vector<long> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, key);
  return order;
}

// By Jacobi's method, from the lower triangle. The vectors replace the matrix.
template <class T>
void decompose_symmetric(View<T> a, T* values) {
  CHECK(a.is_finite());
  const long n = a.rows;
  Dense b(n, n), v(n, n);
  assign(b, [&](long i, long j) { return a(std::max(i, j), std::min(i, j)); });
  v.set_identity();
  for (long k = 0; k < kSweeps * n * n; ++k) {
    const long p = k % n, q = k / n % n;
    if (p < q && std::abs(b(p, q)) > 1e-18 * (std::abs(b(p, p)) + std::abs(b(q, q))))
      rotate(p, q, b(p, p), b(q, q), b(p, q), b, b.transposed(), v);
  }
  const auto order = ascending(n, [&](long j) { return b(j, j); });
  for (long j = 0; j < n; ++j) values[j] = b(order[j], order[j]);
  assign(a, [&](long i, long j) { return v(i, order[j]); });
}

// By one-sided Jacobi. A QR of the rotated columns then gives U, for any rank and any number of columns.
template <class T>
void decompose_singular(View<T> a, T* values, View<T> u, View<T> vt) {
  CHECK(a.is_finite());
  const long m = a.rows, n = a.cols;
  Dense b(m, n), v(n, n), q(m, std::max(u.cols, n));
  assign(b, a);
  v.set_identity();
  const auto dot = [&](long p, long q) { return std::inner_product(&b(0, p), &b(0, p) + m, &b(0, q), 0.0); };
  for (long k = 0; k < kSweeps * n * n; ++k) {
    const long p = k % n, q = k / n % n;
    if (p < q && dot(p, q) != 0) rotate(p, q, dot(p, p), dot(q, q), dot(p, q), b, v);
  }
  const auto order = ascending(n, [&](long j) { return -dot(j, j); });
  const View<double> sorted{q.data, m, n, 1, m};
  assign(sorted, [&](long i, long j) { return b(i, order[j]); });
  std::vector<double> taus(n), signs(n);
  factorize_qr(sorted, taus.data());
  for (long j = 0; j < n; ++j)
    values[j] = std::sqrt(dot(order[j], order[j])), signs[j] = std::copysign(1, q(j, j));
  form_q<double>(q, n, taus.data());
  assign(u, q);
  assign(vt, [&](long i, long j) { return signs[i] * v(j, order[i]); });
  assign(a, [](long, long) { return std::numeric_limits<T>::quiet_NaN(); });
}

}  // namespace fake

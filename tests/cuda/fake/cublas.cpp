// The functions of cuBLAS that Tenure calls. NVIDIA's header checks each signature.
#include <cublas_v2.h>

#include "library.h"

namespace fake {
namespace {

cublasStatus_t call(const char* name, auto body) {
  return guarded<CUBLAS_STATUS_SUCCESS, CUBLAS_STATUS_INVALID_VALUE, CUBLAS_STATUS_ALLOC_FAILED,
                 CUBLAS_STATUS_EXECUTION_FAILED>(name, body);
}

// The matrices of one operand: by a stride from the first, or by an array of pointers on the device.
template <class T>
struct Batch {
  T* first;
  int leading;
  long long stride = 0;
  T* const* pointers = nullptr;

  View<T> at(const Handle& handle, int index, long rows, long cols, cublasOperation_t operation) const {
    CHECK(stride >= 0 && (operation == CUBLAS_OP_N || operation == CUBLAS_OP_T));
    CHECK(!pointers || handle.holds(pointers + index, 1));
    T* const data = pointers ? pointers[index] : first + index * stride;
    if (operation == CUBLAS_OP_N) return checked(handle, data, rows, cols, leading);
    return checked(handle, data, cols, rows, leading).transposed();
  }
};

// The default pointer mode reads a coefficient from the host, at once.
template <class T>
T coefficient(const Handle& handle, const T* value) {
  CHECK(value && !handle.holds(value, 1));
  return *value;
}

template <class T>
void gemm(const Handle handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k,
          const T* scale, Batch<const T> as, Batch<const T> bs, const T* keep, Batch<T> cs, int count) {
  const T alpha = coefficient(handle, scale), beta = coefficient(handle, keep);
  CHECK(count >= 0 && (count < 2 || cs.pointers || cs.stride > 0));
  handle.submit([=] {
    for (int s = count; s-- > 0;) {
      const auto a = as.at(handle, s, m, k, op_a), b = bs.at(handle, s, k, n, op_b);
      const auto c = cs.at(handle, s, m, n, CUBLAS_OP_N);
      CHECK(!c.overlaps(a) && !c.overlaps(b));
      for (long j = 0; j < n; ++j) {
        for (long i = 0; i < m; ++i) {
          double sum = 0;
          for (long l = 0; l < k; ++l) sum += double(a(i, l)) * b(l, j);
          c(i, j) = alpha * sum + (beta == 0 ? 0 : beta * c(i, j));
        }
      }
    }
  });
}

template <class T>
void trsm(const Handle handle, cublasSideMode_t side, cublasFillMode_t fill, cublasOperation_t operation,
          cublasDiagType_t diagonal, int m, int n, const T* scale, Batch<const T> as, Batch<T> bs,
          int count) {
  const T alpha = coefficient(handle, scale);
  CHECK(side == CUBLAS_SIDE_LEFT || side == CUBLAS_SIDE_RIGHT);
  CHECK(fill == CUBLAS_FILL_MODE_LOWER || fill == CUBLAS_FILL_MODE_UPPER);
  CHECK(diagonal == CUBLAS_DIAG_UNIT || diagonal == CUBLAS_DIAG_NON_UNIT);
  handle.submit([=] {
    for (int s = count; s-- > 0;) {
      const long order = side == CUBLAS_SIDE_LEFT ? m : n;
      auto a = as.at(handle, s, order, order, operation);
      auto b = bs.at(handle, s, m, n, CUBLAS_OP_N);
      CHECK(!b.overlaps(a));
      bool is_lower = (fill == CUBLAS_FILL_MODE_LOWER) == (operation == CUBLAS_OP_N);
      if (side == CUBLAS_SIDE_RIGHT) a = a.transposed(), b = b.transposed(), is_lower = !is_lower;
      for (long j = 0; j < b.cols; ++j) {
        for (long step = 0; step < order; ++step) {
          const long i = is_lower ? step : order - 1 - step;
          double rest = alpha * b(i, j);
          for (long l = is_lower ? 0 : i + 1; l < (is_lower ? i : order); ++l)
            rest -= double(a(i, l)) * b(l, j);
          b(i, j) = diagonal == CUBLAS_DIAG_UNIT ? rest : rest / a(i, i);
        }
      }
    }
  });
}

template <class T>
void getrf(const Handle handle, int n, Batch<T> as, int* pivots, int* infos, int count) {
  CHECK(handle.holds(pivots, long{n} * count) && handle.holds(infos, count));
  handle.submit([=] {
    for (int s = count; s-- > 0;)
      infos[s] = factorize_lu(as.at(handle, s, n, n, CUBLAS_OP_N), pivots + s * n);
  });
}

}  // namespace
}  // namespace fake

using namespace fake;

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  return call("cublasCreate", [&] { create(handle); });
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  return call("cublasDestroy", [&] { destroy(handle); });
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  return call("cublasSetStream", [&] { find(handle).stream = stream; });
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void* workspace, std::size_t size) {
  return call("cublasSetWorkspace", [&] {
    CHECK(std::uintptr_t(workspace) % 256 == 0 && find(handle).holds(static_cast<char*>(workspace), size));
  });
}

const char* cublasGetStatusName(cublasStatus_t) { return "a status"; }
const char* cublasGetStatusString(cublasStatus_t) { return "says the fake library"; }

#define FOR_TYPE(X, T)                                                                                       \
  cublasStatus_t cublas##X##gemm_v2(cublasHandle_t h, cublasOperation_t op_a, cublasOperation_t op_b, int m, \
                                    int n, int k, const T* alpha, const T* a, int lda, const T* b, int ldb,  \
                                    const T* beta, T* c, int ldc) {                                          \
    return call("gemm", [&] {                                                                                \
      gemm<T>(find(h), op_a, op_b, m, n, k, alpha, {a, lda}, {b, ldb}, beta, {c, ldc}, 1);                   \
    });                                                                                                      \
  }                                                                                                          \
  cublasStatus_t cublas##X##gemmStridedBatched(                                                              \
      cublasHandle_t h, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k, const T* alpha, \
      const T* a, int lda, long long sa, const T* b, int ldb, long long sb, const T* beta, T* c, int ldc,    \
      long long sc, int count) {                                                                             \
    return call("gemmStridedBatched", [&] {                                                                  \
      gemm<T>(find(h), op_a, op_b, m, n, k, alpha, {a, lda, sa}, {b, ldb, sb}, beta, {c, ldc, sc}, count);   \
    });                                                                                                      \
  }                                                                                                          \
  cublasStatus_t cublas##X##gemmBatched(cublasHandle_t h, cublasOperation_t op_a, cublasOperation_t op_b,    \
                                        int m, int n, int k, const T* alpha, const T* const a[], int lda,    \
                                        const T* const b[], int ldb, const T* beta, T* const c[], int ldc,   \
                                        int count) {                                                         \
    return call("gemmBatched", [&] {                                                                         \
      gemm<T>(find(h), op_a, op_b, m, n, k, alpha, {0, lda, 0, a}, {0, ldb, 0, b}, beta, {0, ldc, 0, c},     \
              count);                                                                                        \
    });                                                                                                      \
  }                                                                                                          \
  cublasStatus_t cublas##X##trsm_v2(cublasHandle_t h, cublasSideMode_t side, cublasFillMode_t fill,          \
                                    cublasOperation_t op, cublasDiagType_t diagonal, int m, int n,           \
                                    const T* alpha, const T* a, int lda, T* b, int ldb) {                    \
    return call("trsm",                                                                                      \
                [&] { trsm<T>(find(h), side, fill, op, diagonal, m, n, alpha, {a, lda}, {b, ldb}, 1); });    \
  }                                                                                                          \
  cublasStatus_t cublas##X##trsmBatched(cublasHandle_t h, cublasSideMode_t side, cublasFillMode_t fill,      \
                                        cublasOperation_t op, cublasDiagType_t diagonal, int m, int n,       \
                                        const T* alpha, const T* const a[], int lda, T* const b[], int ldb,  \
                                        int count) {                                                         \
    return call("trsmBatched", [&] {                                                                         \
      trsm<T>(find(h), side, fill, op, diagonal, m, n, alpha, {0, lda, 0, a}, {0, ldb, 0, b}, count);        \
    });                                                                                                      \
  }                                                                                                          \
  cublasStatus_t cublas##X##getrfBatched(cublasHandle_t h, int n, T* const a[], int lda, int* pivots,        \
                                         int* infos, int count) {                                            \
    return call("getrfBatched", [&] { getrf<T>(find(h), n, {0, lda, 0, a}, pivots, infos, count); });        \
  }

FOR_TYPE(S, float)
FOR_TYPE(D, double)

// The functions of cuSOLVER that Tenure calls. NVIDIA's header checks each signature.
#include <cusolverDn.h>

#include "factorizations.h"

namespace fake {
namespace {

cusolverStatus_t call(const char* name, auto body) {
  return guarded<CUSOLVER_STATUS_SUCCESS, CUSOLVER_STATUS_INVALID_VALUE, CUSOLVER_STATUS_ALLOC_FAILED,
                 CUSOLVER_STATUS_EXECUTION_FAILED>(name, body);
}

// Any size would do that differs from matrix to matrix.
int length_for(long m, long n, long leading) {
  CHECK(m >= 0 && n >= 0 && leading >= std::max(m, 1L));
  return 3 * m + 5 * n + 7;
}

// Checks the workspace and `info`, and then runs the work, which gives that. It leaves garbage in the
// workspace.
template <class T>
void submit(const Handle& handle, T* workspace, long length, long needed, int* info,
            std::function<int()> work) {
  CHECK(length >= needed && handle.holds(workspace, length) && handle.holds(info, 1));
  handle.submit([=] {
    std::memset(workspace, 0xff, length * sizeof(T));
    *info = work();
    std::memset(workspace, 0xff, length * sizeof(T));
  });
}

// The iterative routines wait for their stream.
void begin_iterating(const Handle& handle) { forbid_in_capture(machine.stream_here(handle.stream)); }
int convergence() { return machine.until_unconverged > 0 && --machine.until_unconverged == 0; }

template <class T>
View<T> lower(const Handle& handle, cublasFillMode_t fill, T* a, long n, long leading) {
  CHECK(fill == CUBLAS_FILL_MODE_LOWER || fill == CUBLAS_FILL_MODE_UPPER);
  const View<T> view = checked(handle, a, n, n, leading);
  return fill == CUBLAS_FILL_MODE_LOWER ? view : view.transposed();
}

template <class T>
void potrf_batched(const Handle handle, cublasFillMode_t fill, int n, T** as, int lda, int* infos,
                   int count) {
  CHECK(count >= 1 && handle.holds(as, count) && handle.holds(infos, count));
  handle.submit([=] {
    for (int s = 0; s < count; ++s) infos[s] = factorize_cholesky(lower(handle, fill, as[s], n, lda));
  });
}

template <class T>
int syev(cusolverEigMode_t job, View<T> a, T* values) {
  decompose_symmetric(a, values);
  if (job == CUSOLVER_EIG_MODE_NOVECTOR) assign(a, [](long, long) { return NAN; });
  return convergence();
}

template <class T>
void syev_batched(const Handle handle, cusolverEigMode_t job, long n, T* a, long lda, T* values,
                  char* workspace, std::size_t size, int* infos, long count) {
  CHECK(count < 1 << 15);  // The documentation does not say so, but users find larger batches refused.
  CHECK(n * lda * count <= INT32_MAX && handle.holds(values, n * count) && handle.holds(infos, count));
  checked(handle, a, n, n * count, lda);
  begin_iterating(handle);
  submit(handle, workspace, size, length_for(n, count, lda), infos, [=] {
    for (long s = 0; s < count; ++s) infos[s] = syev<T>(job, {a + s * n * lda, n, n, 1, lda}, values + s * n);
    return infos[0];
  });
}

template <class T>
void gesvd(const Handle handle, char job_u, char job_vt, int m, int n, T* data, int lda, T* values, T* left,
           int ldu, T* right, int ldvt, T* work, int length, T* superdiagonal, int* info) {
  CHECK(m >= n && std::strchr("ASN", job_u) && std::strchr("ASN", job_vt));
  CHECK(handle.holds(values, n) && handle.holds(superdiagonal, n - 1));
  const View<T> a = checked(handle, data, m, n, lda),
                vt = checked(handle, right, n, job_vt == 'N' ? 0 : n, ldvt);
  const View<T> u = checked(handle, left, m, job_u == 'N' ? 0 : job_u == 'S' ? n : m, ldu);
  begin_iterating(handle);
  submit(handle, work, length, length_for(m, n, m), info, [=] {
    CHECK(!a.overlaps(u) && !a.overlaps(vt) && !u.overlaps(vt));
    decompose_singular(a, values, u, vt);
    return convergence();
  });
}

}  // namespace
}  // namespace fake

using namespace fake;
using H = cusolverDnHandle_t;

cusolverStatus_t cusolverDnCreate(H* handle) {
  return call("cusolverDnCreate", [&] { create(handle); });
}

cusolverStatus_t cusolverDnDestroy(H handle) {
  return call("cusolverDnDestroy", [&] { destroy(handle); });
}

cusolverStatus_t cusolverDnCreateParams(cusolverDnParams_t* parameters) {
  return call("cusolverDnCreateParams", [&] { create(parameters); });
}

cusolverStatus_t cusolverDnDestroyParams(cusolverDnParams_t parameters) {
  return call("cusolverDnDestroyParams", [&] { destroy(parameters); });
}

cusolverStatus_t cusolverDnSetStream(H handle, cudaStream_t stream) {
  return call("cusolverDnSetStream", [&] { find(handle).stream = stream; });
}

constexpr std::size_t kHostBytes = 24;

cusolverStatus_t cusolverDnXsyevBatched_bufferSize(H, cusolverDnParams_t, cusolverEigMode_t, cublasFillMode_t,
                                                   int64_t n, cudaDataType, const void*, int64_t lda,
                                                   cudaDataType, const void*, cudaDataType,
                                                   std::size_t* on_device, std::size_t* on_host,
                                                   int64_t count) {
  return call("bufferSize", [&] { *on_device = length_for(n, count, lda), *on_host = kHostBytes; });
}

cusolverStatus_t cusolverDnXsyevBatched(H h, cusolverDnParams_t parameters, cusolverEigMode_t job,
                                        cublasFillMode_t fill, int64_t n, cudaDataType type, void* a,
                                        int64_t lda, cudaDataType values_type, void* values,
                                        cudaDataType compute_type, void* on_device, std::size_t device_bytes,
                                        void* on_host, std::size_t host_bytes, int* infos, int64_t count) {
  return call("syevBatched", [&] {
    find(parameters);
    CHECK(fill == CUBLAS_FILL_MODE_LOWER && type == values_type && type == compute_type);
    CHECK((type == CUDA_R_32F || type == CUDA_R_64F) && host_bytes >= kHostBytes);
    std::memset(on_host, 0xff, host_bytes);
    const auto run = [&]<class T>(T) {
      syev_batched(find(h), job, n, static_cast<T*>(a), lda, static_cast<T*>(values),
                   static_cast<char*>(on_device), device_bytes, infos, count);
    };
    type == CUDA_R_32F ? run(0.0f) : run(0.0);
  });
}

#define SIZE(m, n, leading) return call("bufferSize", [&] { *length = length_for(m, n, leading); })

#define FOR_TYPE(X, T)                                                                                      \
  cusolverStatus_t cusolverDn##X##potrf_bufferSize(H, cublasFillMode_t, int n, T*, int lda, int* length) {  \
    SIZE(n, n, lda);                                                                                        \
  }                                                                                                         \
  cusolverStatus_t cusolverDn##X##getrf_bufferSize(H, int m, int n, T*, int lda, int* length) {             \
    SIZE(m, n, lda);                                                                                        \
  }                                                                                                         \
  cusolverStatus_t cusolverDn##X##geqrf_bufferSize(H, int m, int n, T*, int lda, int* length) {             \
    SIZE(m, n, lda);                                                                                        \
  }                                                                                                         \
  cusolverStatus_t cusolverDn##X##orgqr_bufferSize(H, int m, int n, int, const T*, int lda, const T*,       \
                                                   int* length) {                                           \
    SIZE(m, n, lda);                                                                                        \
  }                                                                                                         \
  cusolverStatus_t cusolverDn##X##syevd_bufferSize(H, cusolverEigMode_t, cublasFillMode_t, int n, const T*, \
                                                   int lda, const T*, int* length) {                        \
    SIZE(n, n, lda);                                                                                        \
  }                                                                                                         \
  cusolverStatus_t cusolverDn##X##gesvd_bufferSize(H, int m, int n, int* length) { SIZE(m, n, m); }         \
  cusolverStatus_t cusolverDn##X##potrf(H h, cublasFillMode_t fill, int n, T* data, int lda, T* work,       \
                                        int length, int* info) {                                            \
    return call("potrf", [&] {                                                                              \
      const View<T> a = lower(find(h), fill, data, n, lda);                                                 \
      submit(find(h), work, length, length_for(n, n, lda), info, [=] { return factorize_cholesky(a); });    \
    });                                                                                                     \
  }                                                                                                         \
  cusolverStatus_t cusolverDn##X##potrfBatched(H h, cublasFillMode_t fill, int n, T* as[], int lda,         \
                                               int* infos, int count) {                                     \
    return call("potrfBatched", [&] { potrf_batched(find(h), fill, n, as, lda, infos, count); });           \
  }                                                                                                         \
  cusolverStatus_t cusolverDn##X##getrf(H h, int m, int n, T* data, int lda, T* work, int* pivots,          \
                                        int* info) {                                                        \
    return call("getrf", [&] {                                                                              \
      const View<T> a = checked(find(h), data, m, n, lda);                                                  \
      CHECK(find(h).holds(pivots, std::min(m, n)));                                                         \
      submit(find(h), work, length_for(m, n, lda), 0, info, [=] { return factorize_lu(a, pivots); });       \
    });                                                                                                     \
  }                                                                                                         \
  cusolverStatus_t cusolverDn##X##geqrf(H h, int m, int n, T* data, int lda, T* taus, T* work, int length,  \
                                        int* info) {                                                        \
    return call("geqrf", [&] {                                                                              \
      const View<T> a = checked(find(h), data, m, n, lda);                                                  \
      CHECK(find(h).holds(taus, std::min(m, n)));                                                           \
      submit(find(h), work, length, length_for(m, n, lda), info, [=] { return factorize_qr(a, taus), 0; }); \
    });                                                                                                     \
  }                                                                                                         \
  cusolverStatus_t cusolverDn##X##orgqr(H h, int m, int n, int k, T* data, int lda, const T* taus, T* work, \
                                        int length, int* info) {                                            \
    return call("orgqr", [&] {                                                                              \
      const View<T> a = checked(find(h), data, m, n, lda);                                                  \
      CHECK(m >= n && n >= k && k >= 0 && find(h).holds(taus, k));                                          \
      submit(find(h), work, length, length_for(m, n, lda), info, [=] { return form_q(a, k, taus), 0; });    \
    });                                                                                                     \
  }                                                                                                         \
  cusolverStatus_t cusolverDn##X##syevd(H h, cusolverEigMode_t job, cublasFillMode_t fill, int n, T* data,  \
                                        int lda, T* values, T* work, int length, int* info) {               \
    return call("syevd", [&] {                                                                              \
      const View<T> a = checked(find(h), data, n, n, lda);                                                  \
      CHECK(fill == CUBLAS_FILL_MODE_LOWER && find(h).holds(values, n));                                    \
      begin_iterating(find(h));                                                                             \
      submit(find(h), work, length, length_for(n, n, lda), info, [=] { return syev(job, a, values); });     \
    });                                                                                                     \
  }                                                                                                         \
  cusolverStatus_t cusolverDn##X##gesvd(H h, signed char job_u, signed char job_vt, int m, int n, T* a,     \
                                        int lda, T* s, T* u, int ldu, T* vt, int ldvt, T* work, int length, \
                                        T* rwork, int* info) {                                              \
    return call("gesvd", [&] {                                                                              \
      gesvd(find(h), job_u, job_vt, m, n, a, lda, s, u, ldu, vt, ldvt, work, length, rwork, info);          \
    });                                                                                                     \
  }

FOR_TYPE(S, float)
FOR_TYPE(D, double)

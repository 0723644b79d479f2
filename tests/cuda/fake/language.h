// As much of CUDA C++ as Tenure's kernels use, for the host's compiler. They take the branches that they take
// under NVRTC, and so, as there, no standard header is included.
#pragma once

#include "hooks.h"
#include "kernel.h"

#define __CUDACC_RTC__
#define TENURE_ISA cuda
#define __device__
#define __global__
#define __grid_constant__
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)
#define __align__(bytes)
// Only dynamic shared memory is known, under this name. A variable in a function cannot be weak, and fails.
#define __shared__ __attribute__((weak))
#define shared_memory (*fake_shared)

// clang-format off
inline int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
inline float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
inline float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
inline long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
inline double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }

inline float __fadd_rn(float a, float b) { return a + b; }
inline float __fsub_rn(float a, float b) { return a - b; }
inline float __fmul_rn(float a, float b) { return a * b; }
inline double __dadd_rn(double a, double b) { return a + b; }
inline double __dsub_rn(double a, double b) { return a - b; }
inline double __dmul_rn(double a, double b) { return a * b; }

#define UNARY(name) extern "C" double name(double) noexcept; extern "C" float name##f(float) noexcept;
UNARY(sqrt) UNARY(exp) UNARY(expm1) UNARY(log) UNARY(log1p) UNARY(fabs) UNARY(floor) UNARY(rint)
UNARY(sin) UNARY(cos) UNARY(tan)
#undef UNARY
extern "C" double fmod(double, double) noexcept;
extern "C" double fma(double, double, double) noexcept;
extern "C" float fmaf(float, float, float) noexcept;

// Threads take turns, and give way only at a barrier.
template <class T> T atomicAdd(T* at, T x) { const T old = *at; *at = old + x; return old; }
template <class T> T atomicMax(T* at, T x) { const T old = *at; *at = x > old ? x : old; return old; }
inline void __syncthreads() { fake_barrier(0, true); }
inline void __syncwarp(unsigned mask = ~0u) { fake_barrier(mask, true); }
// clang-format on

template <class T>
T __shfl_sync(unsigned mask, T x, int lane) {
  static T offered[1024];
  offered[threadIdx.x] = x;
  fake_barrier(mask, false);
  const T taken = offered[threadIdx.x / 32 * 32 + lane % 32];
  fake_barrier(mask, false);
  return taken;
}

inline unsigned __ballot_sync(unsigned mask, bool vote) {
  static bool votes[1024];
  votes[threadIdx.x] = vote;
  fake_barrier(mask, false);
  unsigned ballot = 0;
  for (unsigned lane = 0; lane < 32; ++lane) ballot |= unsigned(votes[threadIdx.x / 32 * 32 + lane]) << lane;
  fake_barrier(mask, false);
  return ballot & mask;
}

template <class T>
T __shfl_xor_sync(unsigned mask, T x, int flip) {
  return __shfl_sync(mask, x, threadIdx.x % 32 ^ flip);
}

template <class T>
T __shfl_down_sync(unsigned mask, T x, unsigned delta) {
  const unsigned lane = threadIdx.x % 32;
  return __shfl_sync(mask, x, lane + delta < 32 ? lane + delta : lane);
}

template <class T>
T __shfl_up_sync(unsigned mask, T x, unsigned delta) {
  const unsigned lane = threadIdx.x % 32;
  return __shfl_sync(mask, x, lane >= delta ? lane - delta : lane);
}

template <auto kernel, class... Parameters>
constexpr HostKernel describe(void (*)(Parameters...)) {
  // Braces evaluate their elements in order, and a call's parentheses do not.
  struct Call {
    Call(const Parameters&... values) { kernel(values...); }
  };
  return {sizeof...(Parameters), {sizeof(Parameters)...}, [](void** values) {
            Call{*static_cast<const Parameters*>(*values++)...};
          }};
}

// The driver appends one of these for each kernel of the cubin.
#define EXPORT_KERNEL(name)                                              \
  namespace tenure::cuda {                                               \
  extern "C" const HostKernel fake_kernel_##name = describe<name>(name); \
  }

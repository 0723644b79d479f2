// What the stand-ins for cuBLAS and cuSOLVER share: handles, the checks of arguments, and column-major views.
#pragma once

#include <cmath>
#include <numeric>

#include "machine.h"

namespace fake {

// The documentation's "invalid value". Tenure must never cause it, so it is a violation too.
struct Invalid {
  const char* what;
};

#define CHECK(condition)                  \
  if (!(condition)) throw fake::Invalid { \
      #condition                          \
    }

struct Handle {
  int gpu;
  CUstream stream = nullptr;

  // The work runs when the stream gets to it, and only then reads the device's memory.
  void submit(std::function<void()> work) const {
    CHECK(machine.current().index == gpu);
    Gpu& here = machine.current();
    here.submit(machine.stream_here(stream), [&here, work] {
      here.memory.protect_all(true);
      try {
        work();
      } catch (Invalid invalid) {
        machine.violation(std::string("a library's kernel needs ") + invalid.what);
      }
      here.memory.protect_all(false);
    });
  }

  template <class T>
  bool holds(const T* data, long count) const {
    const auto address = reinterpret_cast<CUdeviceptr>(data);
    return count == 0 ||
           (address % sizeof(T) == 0 && machine.gpus[gpu].memory.holds(address, count * sizeof(T)));
  }
};

inline std::map<void*, Handle> handles;

inline Handle& find(void* handle) { return machine.find(handles, handle); }

template <class Opaque>
void create(Opaque* handle) {
  Gpu& gpu = machine.current();
  gpu.forbid_in_global_capture();
  require(gpu.memory.has_room_for_driver(), CUDA_ERROR_OUT_OF_MEMORY);
  handles[*handle = machine.new_handle<Opaque>()] = {gpu.index};
  ++gpu.handles;
}

inline void destroy(void* handle) {
  CHECK(find(handle).gpu == machine.current().index);
  --machine.current().handles;
  handles.erase(handle);
}

// Runs a function's body, and gives the library's own status for what it throws.
template <auto success, auto invalid, auto out_of_memory, auto failed>
auto guarded(const char* name, auto body) {
  if (machine.idle) return success;
  const std::lock_guard lock(machine.mutex);
  try {
    admit(name);
    body();
    return success;
  } catch (Invalid error) {
    machine.violation(std::string(name) + " needs " + error.what);
    return invalid;
  } catch (CUresult status) {
    return status == CUDA_ERROR_OUT_OF_MEMORY ? out_of_memory : failed;
  }
}

template <class T>
struct View {
  T* data;
  long rows, cols, down, across;

  T& operator()(long i, long j) const { return data[i * down + j * across]; }
  View transposed() const { return {data, cols, rows, across, down}; }
  long span() const { return rows && cols ? (rows - 1) * down + (cols - 1) * across + 1 : 0; }

  bool overlaps(const auto& other) const {
    if (data + span() <= other.data || other.data + other.span() <= data) return false;
    std::set<const void*> mine;
    for (long k = 0; k < rows * cols; ++k) mine.insert(&(*this)(k % rows, k / rows));
    for (long k = 0; k < other.rows * other.cols; ++k) {
      if (mine.contains(&other(k % other.rows, k / other.rows))) return true;
    }
    return false;
  }

  bool is_finite() const {
    for (long k = 0; k < rows * cols; ++k) {
      if (!std::isfinite((*this)(k % rows, k / rows))) return false;
    }
    return true;
  }
};

template <class T>
View<T> checked(const Handle& handle, T* data, long rows, long cols, long leading) {
  CHECK(rows >= 0 && cols >= 0 && leading >= std::max(rows, 1L));
  const View<T> view{data, rows, cols, 1, leading};
  CHECK(handle.holds(data, view.span()));
  return view;
}

// With partial pivoting. The pivots count from 1, and so does the first zero pivot, which is returned.
template <class T>
int factorize_lu(View<T> a, int* pivots) {
  CHECK(a.is_finite());
  int info = 0;
  for (long k = 0; k < std::min(a.rows, a.cols); ++k) {
    long best = k;
    for (long i = k; i < a.rows; ++i) best = std::abs(a(i, k)) > std::abs(a(best, k)) ? i : best;
    pivots[k] = best + 1;
    for (long j = 0; j < a.cols; ++j) std::swap(a(k, j), a(best, j));
    if (a(k, k) == 0 && !info) info = k + 1;
    for (long i = k + 1; i < a.rows && a(k, k) != 0; ++i) {
      a(i, k) /= a(k, k);
      for (long j = k + 1; j < a.cols; ++j) a(i, j) -= a(i, k) * a(k, j);
    }
  }
  return info;
}

}  // namespace fake

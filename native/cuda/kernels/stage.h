// Loads and stores through shared memory.
//
// A warp computes 32 systems, and has a *stage* in shared memory with a row for each. Its lanes move runs of
// elements between the stage and global memory together, so that neighbouring lanes touch neighbouring
// addresses. The pitch of the rows is odd, so that lanes which each read their own row use different banks.
// Warps share nothing, and so never wait for one another.
#pragma once

#include "call.h"
#include "compiler/kernels/elements.h"

extern "C" {
extern __shared__ __align__(16) unsigned char shared_memory[];
}

namespace tenure::cuda {

inline constexpr unsigned kAllLanes = ~0u, kSector = 32;

// How a run's elements are dealt out to the lanes.
enum Order {
  kPacked,    // The run is the whole system, and the next system follows it.
  kInTurn,    // One system's run after another's.
  kBySector,  // The same, with idle lanes around each run, so that no two requests share a sector.
};

TENURE_INLINE Index first_thread_of_warp() { return thread_index() - threadIdx.x % kWarp; }

template <class V, class T>
TENURE_INLINE void fetch_if(bool is_wanted, V* to, const T* from) {
  if (!is_wanted) return;
  const T element = *from;
  *to = from_element<V>(element);
}

#if __CUDA_ARCH__ >= 800
// An asynchronous copy needs no register, so a warp can have all its inputs on their way at once.
template <class V>
TENURE_INLINE void fetch_if(bool is_wanted, V* to, const V* from) {
  if (!is_wanted) return;
  const unsigned target = __cvta_generic_to_shared(to);
  asm volatile("cp.async.ca.shared.global [%0], [%1], %2;"
               :
               : "r"(target), "l"(__cvta_generic_to_global(from)), "n"(sizeof(V))
               : "memory");
}
#endif

// Afterwards, each lane can read what any has fetched.
TENURE_INLINE void await_fetches() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" : : : "memory");
#endif
  __syncwarp();
}

template <class T, class V>
TENURE_INLINE void store_if(bool is_wanted, T* to, V value) {
  if (is_wanted) to_element(*to, value);
}

template <class T, class V>
TENURE_INLINE void flush_if(bool is_wanted, T* to, const V* from) {
  if (is_wanted) to_element(*to, *from);
}

TENURE_INLINE bool is_finite(float x) { return ::fabsf(x) < infinity<float>(); }
TENURE_INLINE bool is_finite(double x) { return ::fabs(x) < infinity<double>(); }

// A float may have rounded the last row of a long table upwards.
template <class V>
TENURE_INLINE Index row_below(V row, Index rows) {
  return Index(row) < rows ? Index(row) : rows - 1;
}

// The stage has `common_size` elements that are the same for all systems, and then the rows.
template <class V, class Call, int common_size, int pitch>
struct Warp {
  const Call& call;
  const Index first;  // Of its systems.
  const unsigned lane = threadIdx.x % kWarp;
  const unsigned count = call.systems - first < kWarp ? call.systems - first : kWarp;
  // A lane past the last system helps with the transfers. What it reads by itself is of the last system.
  const bool has_system = lane < count;
  const typename Call::Position position = call.locate(first + (has_system ? lane : count - 1));
  V* const common = reinterpret_cast<V*>(shared_memory) + threadIdx.x / kWarp * (common_size + kWarp * pitch);
  V* const rows = common + common_size;

  TENURE_INLINE V* row() const { return rows + lane * pitch; }

  TENURE_INLINE V* row_of_system() const { return rows + (has_system ? lane : count - 1) * pitch; }

  template <class T>
  TENURE_INLINE void fetch_common(int slot, const T* run, unsigned length) const {
    for (unsigned k = lane; k - lane < length; k += kWarp) fetch_if(k < length, common + slot + k, run + k);
  }

  // Of a run that starts at `offset` in each system, these move the elements from `begin` up to `end`.
  template <class T, unsigned length, Order order>
  TENURE_INLINE void fetch(int slot, int argument, Index offset, int begin = 0, int end = length) const {
    deal<const T, length, order>(argument, offset, [&](unsigned system, int k, const T* element) {
      fetch_if(system < count && k >= begin && k < end, rows + system * pitch + slot + k, element);
    });
  }

  // `systems` has a bit for each that is to be stored.
  template <class T, unsigned length, Order order>
  TENURE_INLINE void flush(unsigned systems, int slot, int argument, Index offset, int begin = 0,
                           int end = length) const {
    deal<T, length, order>(argument, offset, [&](unsigned system, int k, T* element) {
      const bool is_wanted = system < count && (systems >> system & 1) && k >= begin && k < end;
      flush_if(is_wanted, element, rows + system * pitch + slot + k);
    });
  }

  // Leaves the rare systems for the next kernel, and returns a bit for each of the others.
  TENURE_INLINE unsigned set_aside(bool is_rare) const {
    const unsigned rare = __ballot_sync(kAllLanes, is_rare && has_system);
    if (lane == 0) call.rare_masks()[first / kWarp] = rare;
    return ~rare;
  }

 private:
  template <class T, unsigned length, Order order, class Move>
  TENURE_INLINE void deal(int argument, Index offset, Move move) const {
    constexpr unsigned per_sector = kSector / sizeof(T);
    constexpr unsigned span =
        order == kBySector ? (length + 2 * per_sector - 2) / per_sector * per_sector : length;
    constexpr bool is_one_run = order == kPacked && Call::kRank == 1;
    // A misaligned request touches one more sector, which is over a quarter more only for narrow elements.
    constexpr bool realigns = is_one_run && sizeof(T) < 4;
    T* const own =
        call.template system<T>(argument, Call::kRank == 1 ? call.locate(first) : position) + offset;
    const unsigned early = realigns ? reinterpret_cast<Index>(own) / sizeof(T) % per_sector : 0;
#pragma unroll 8
    for (unsigned step = 0; step < span + realigns; ++step) {
      const unsigned index = step * kWarp + lane - early, system = index / span;
      T* const run = is_one_run ? own : run_of(system, argument, own);
      const int idle = order == kBySector ? reinterpret_cast<Index>(run) / sizeof(T) % per_sector : 0;
      const int k = index % span - idle;
      move(system, k, is_one_run ? own + index : run + k);
    }
  }

  // `own` is the run of the warp's first system if the batch has one axis, and otherwise of this lane's.
  template <class T>
  TENURE_INLINE T* run_of(unsigned system, int argument, T* own) const {
    const Index address = reinterpret_cast<Index>(own);
    if (Call::kRank > 1) return reinterpret_cast<T*>(__shfl_sync(kAllLanes, address, system));
    return reinterpret_cast<T*>(address + system * call.arguments[argument].strides[0]);
  }
};

}  // namespace tenure::cuda

// How a program's kernel finds its systems.
#pragma once

#include "grid.h"

namespace tenure::cuda {

inline constexpr unsigned kWarp = 32;

// A kernel's one parameter. tenure.cuda.programs packs it.
template <class V, int rank, int argument_count, int constant_count>
struct Call {
  static constexpr int kRank = rank;

  struct Position {
    Index along[rank];
  };

  struct Argument {
    char* address;
    Index strides[rank];  // From system to system, in bytes.

    TENURE_INLINE char* at(const Position& position) const {
      Index offset = 0;
      for (int axis = 0; axis < rank; ++axis) offset += position.along[axis] * strides[axis];
      return address + offset;
    }
  };

  Index systems, threads;
  V* arena;
  int* failed;  // Set if any system fails. May be null.
  Index shape[rank];
  Argument info;  // Its address may be null.
  Argument arguments[argument_count];
  V constants[constant_count + 1];

  TENURE_INLINE Position locate(Index system) const {
    Position position;
    for (int axis = rank - 1; axis > 0; --axis) {
      position.along[axis] = system % shape[axis];
      system /= shape[axis];
    }
    position.along[0] = system;
    return position;
  }

  template <class T>
  TENURE_INLINE T* system(int argument, const Position& position) const {
    return reinterpret_cast<T*>(arguments[argument].at(position));
  }

  // A number from the host travels in the place of its address.
  template <class T>
  TENURE_INLINE const T* value(int argument) const {
    return reinterpret_cast<const T*>(&arguments[argument].address);
  }

  // `lanes` threads interleave their cells as a CPU's tile does, so that a warp's accesses coalesce.
  TENURE_INLINE V* cells_of(Index thread, Index cells, Index lanes) const {
    return arena + thread / lanes * lanes * cells + thread % lanes;
  }

  // A word for each 32 systems, with a bit for each rare one. They end where the arena begins.
  TENURE_INLINE unsigned* rare_masks() const {
    return reinterpret_cast<unsigned*>(arena) - (systems + kWarp - 1) / kWarp;
  }

  // The first rare system from that bit of that word on, or `systems`. Threads take the words in turn.
  TENURE_INLINE Index next_rare(Index word, unsigned bit) const {
    for (; word * kWarp < systems; word += threads, bit = 0) {
      const unsigned mask = rare_masks()[word];
      for (; mask && bit < kWarp; ++bit) {
        if (mask >> bit & 1) return word * kWarp + bit;
      }
    }
    return systems;
  }

  TENURE_INLINE void report(const Position& position, int status) const {
    // The host reads the whole code, if it collects the failures. The caller's `info` gets the low byte.
    if (info.address) *reinterpret_cast<int*>(info.at(position)) = failed ? status : status & 0xff;
    if (failed && status) *failed = 1;
  }
};

}  // namespace tenure::cuda

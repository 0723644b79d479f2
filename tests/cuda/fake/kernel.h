// What the fake driver shares with the kernels that it builds.
#pragma once

struct Dimensions {
  unsigned x, y, z;
};

struct HostKernel {
  int parameter_count;
  int parameter_sizes[32];
  void (*run)(void** parameters);  // One thread.
};

extern "C" {
extern Dimensions threadIdx, blockIdx, blockDim, gridDim;
extern unsigned char (*fake_shared)[];  // The block's dynamic shared memory.

// Waits for the whole block if the mask is 0, and otherwise for those lanes of this warp. A shuffle or a vote
// waits too, but does not order memory.
void fake_barrier(unsigned mask, bool orders_memory);

// A watched kernel reports each access and each call. `site` is the address of the instruction.
void fake_access(const void* address, unsigned long size, bool writes, const void* site);
void fake_enter(const void* site);
void fake_leave();
}

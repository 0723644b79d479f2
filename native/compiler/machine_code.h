// Code that tenure.compiler.host.llvm generated for a program, in executable memory.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "compiler/step.h"

namespace tenure {

// What generated code reads and writes. In the order of tenure.compiler.host.llvm.printer.PASSAGE.
struct Passage {
  char* cells;
  char* (*systems)[kMaxLanes];  // Of the first tile. The rest follow it along the last axis of the batch.
  const std::int64_t* strides;  // For each argument, the bytes from one tile to the next.
  std::int64_t tiles;           // How many to run, or 0 for the prologue. Then, how many were not finished.
  std::uint64_t rare;           // The lanes that the interpreter must compute, in the first of those.
  std::int64_t until_poll;      // Long loops count this down, in cycles.
  bool (*poll)(Passage*);       // True if the code must return at once.
  void (*call)(Passage*, std::int64_t step, std::int64_t turn);  // It adds failures to `rare`.
  void* context;
};

class MachineCode {
 public:
  struct Description {
    int lanes;
    std::size_t scratch_bytes;
    double tile_cost;
    bool calls_kernels;  // Those need the addresses of the current tile, so tiles run one at a time.
    bool in_place;       // A tile with a rare system then stores nothing.
    // For each argument, the size of a system if the code expects each to follow the last, and otherwise 0.
    std::vector<std::int64_t> packed_bytes;
  };

  // The image runs from its first byte, at any page. Throws if the system refuses executable memory.
  MachineCode(std::span<const char> image, Description description);
  MachineCode(const MachineCode&) = delete;
  MachineCode& operator=(const MachineCode&) = delete;
  ~MachineCode();

  const Description& description() const { return description_; }

  // Sanitizers would look for a signature in front of the code.
#if defined(__clang__)
  __attribute__((no_sanitize("function")))
#endif
  void run(Passage& passage) const {
    reinterpret_cast<void (*)(Passage*)>(memory_)(&passage);
  }

 private:
  Description description_;
  void* memory_;
  std::size_t bytes_;
};

}  // namespace tenure

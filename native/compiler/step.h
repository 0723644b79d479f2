// What the loop that replays a program shares with the kernels of every instruction set. Plain data only.
#pragma once

#include <cstdint>

namespace tenure {

inline constexpr int kVectorLanes = 16;  // The most in one vector, which is the interpreter's tile.
inline constexpr int kMaxLanes = 64;     // Generated code may interleave several vectors.

// How an argument's elements are stored. In the order of tenure.compiler.host.code.ELEMENTS.
enum class Element : std::int32_t {
  float32,
  float64,
  boolean,
  int8,
  int16,
  int32,
  int64,
  uint8,
  uint16,
  uint32,
  uint64,
  float16,
};

// A matrix in scratch, counted in cells, or in one system of an argument, counted in its elements.
struct Operand {
  std::int32_t argument;  // Negative for scratch.
  Element element;
  std::int64_t rows, cols, row_stride, col_stride, offset;
  std::int64_t advance;  // Added to the offset at each turn of the innermost loop.
};

using LaneSet = std::uint32_t;  // A bit for each lane.

// A failure's code has what `info` gets in these bits. Those above tell where in the program it happened.
inline constexpr std::int32_t kStatusBits = 0xff;

// The state of one tile.
struct Frame {
  char* scratch;
  // Where each lane's system starts, for each argument. Idle lanes repeat the last system, so that kernels
  // need no case for the end of a batch: such a lane reads valid numbers, and writes what is already there.
  char* (*systems)[kMaxLanes];
  int active;  // How many lanes are not idle.
  std::int64_t turn;
  std::int32_t status[kVectorLanes];  // The code of each lane's first failure, or 0.
  std::int32_t shared_status;         // That of the prologue.
  LaneSet stopped;                    // The systems that have met a `fail`.
  // Those, and the ones outside the mask of a loop. Kernels compute in their lanes too, but cannot fail
  // there.
  LaneSet dormant;
};

struct Step;
using StepFunction = void (*)(const Step& step, Frame& frame);

struct Step {
  StepFunction run;  // Null for a loop, which repeats the `body` steps after it up to `turns` times.
  const Operand* operands;
  std::int32_t failure;  // The status to give a lane that fails here.
  std::int32_t body;
  std::int64_t turns;
  std::int64_t cost;  // Roughly in cycles.
};

// One kernel for one float type. `tiled` runs a system in each SIMD lane, with a vector in each cell of
// scratch. `serial` runs one large system, with a number in each cell. Either may be null.
struct Kernel {
  const char* name;
  StepFunction tiled, serial;
};

}  // namespace tenure

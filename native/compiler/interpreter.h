// One thread's part of a run, as a kernel call for each step of the program.
#pragma once

#include <span>

#include "compiler/replay.h"

namespace tenure {

class Interpreter {
 public:
  Interpreter(const Replay& replay, Run& run, char* workspace, const std::function<bool()>* interrupted);

  // Claims systems and computes them, until none is left.
  void work();

  // Takes one system of another engine's tile. Those taken run once they fill a tile, or at `flush`.
  void take(const Frame& tile, int lane, std::int64_t position);
  void flush();

 private:
  // These return false if the run was stopped.
  bool run_prologue();
  bool run_tile();
  bool execute(std::span<const Step> steps, bool in_loop = false);
  bool repeat(const Step& loop);

  template <class Position>
  void report(Position position_of);

  const Replay& replay_;
  Run& run_;
  const std::function<bool()>* interrupted_;
  const LaneSet every_lane_;
  Frame frame_{};
  Prefetcher prefetcher_;
  std::int64_t until_poll_ = kBetweenPolls;
  bool has_run_prologue_ = false;
  std::int64_t taken_[kVectorLanes];  // Their positions. `frame_.active` counts them.
};

}  // namespace tenure

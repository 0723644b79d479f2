// One thread's part of a run, in generated code. That code runs whole tiles along the last axis of the batch.
// A tile that is short, or that turns a corner, is copied to a stage where it looks like any other, so every
// system meets the same instructions. Rare systems go to the interpreter, which also reports all failures.
#pragma once

#include "compiler/interpreter.h"

namespace tenure {

class Generated {
 public:
  Generated(const Replay& replay, Run& run, char* workspace, const std::function<bool()>* interrupted,
            Interpreter& interpreter);

  // Claims systems and computes them, until none is left.
  void work();

 private:
  // These start at the tile that has been located, whose first system is `first`, and return how many
  // systems they have dealt with.
  std::int64_t run_where_they_lie(std::int64_t first, std::int64_t tiles);
  std::int64_t run_on_stage(std::int64_t first);

  // These return the rare lanes of the tile at which the code stopped.
  std::uint64_t enter(std::int64_t tiles);
  std::uint64_t enter_on_stage(std::uint64_t wanted);

  void finish_tile(std::int64_t first, std::uint64_t rare);

  static bool poll(Passage* passage);
  static void call(Passage* passage, std::int64_t step, std::int64_t turn);

  const Replay& replay_;
  const MachineCode::Description& code_;
  Run& run_;
  const std::function<bool()>* interrupted_;
  Interpreter& interpreter_;
  Frame tile_{};
  Passage passage_;
  char* stage_;
};

}  // namespace tenure

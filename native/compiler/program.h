// A list of steps, with each kernel looked up.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "compiler/catalogue.h"

namespace tenure {

struct StepDescription {
  std::string kernel;  // Empty for a loop.
  std::vector<Operand> operands;
  std::int32_t failure, body;
  std::int64_t turns, cost;
};

// Trusts its description: the lowering has checked that every operand lies inside its scratch or argument.
class Program {
 public:
  // The first `prologue` steps are the same for every system, and run once on each thread.
  Program(Target target, const std::vector<StepDescription>& steps, std::size_t prologue,
          std::size_t scratch_bytes, std::size_t inputs);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;

  std::span<const Step> prologue() const { return std::span(steps_).first(prologue_); }
  std::span<const Step> body() const { return std::span(steps_).subspan(prologue_); }
  // The steps that are not loops, in order.
  const Step& kernel_call(std::size_t index) const { return *kernel_calls_[index]; }
  // Argument 0 is the constants. The inputs follow it, and then the outputs.
  std::size_t inputs() const { return inputs_; }
  int lanes() const { return lanes_; }
  std::size_t scratch_bytes() const { return scratch_bytes_; }
  double prologue_cost() const { return prologue_cost_; }
  double tile_cost() const { return tile_cost_; }
  // Whether a loop that ends by its data may take far longer than those costs say.
  bool may_run_long() const { return may_run_long_; }

 private:
  std::vector<Operand> operands_;
  std::vector<Step> steps_;  // These point into operands_.
  std::vector<const Step*> kernel_calls_;
  std::size_t prologue_, scratch_bytes_, inputs_;
  int lanes_;
  double prologue_cost_, tile_cost_;
  bool may_run_long_ = false;
};

}  // namespace tenure

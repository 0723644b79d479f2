#include "compiler/program.h"

namespace tenure {
namespace {

double cost_of(std::span<const Step> steps) {
  double cost = 0;
  for (std::size_t i = 0; i < steps.size(); i += 1 + steps[i].body) {
    cost += steps[i].cost + steps[i].turns * cost_of(steps.subspan(i + 1, steps[i].body));
  }
  return cost;
}

}  // namespace

Program::Program(Target target, const std::vector<StepDescription>& steps, std::size_t prologue,
                 std::size_t scratch_bytes, std::size_t inputs)
    : prologue_(prologue), scratch_bytes_(scratch_bytes), inputs_(inputs), lanes_(target.lanes()) {
  for (const auto& step : steps)
    operands_.insert(operands_.end(), step.operands.begin(), step.operands.end());
  const Operand* operands = operands_.data();
  for (const auto& step : steps) {
    const StepFunction run = step.kernel.empty() ? nullptr : find_kernel(step.kernel, target);
    steps_.push_back({run, operands, step.failure, step.body, step.turns, step.cost});
    operands += step.operands.size();
  }
  for (const Step& step : steps_) {
    if (step.run) kernel_calls_.push_back(&step);
  }
  prologue_cost_ = cost_of(this->prologue());
  tile_cost_ = cost_of(body());
}

}  // namespace tenure

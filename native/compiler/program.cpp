#include "compiler/program.h"

namespace tenure {
namespace {

// A guess at how often a loop turns that ends by its data. As LIKELY_TURNS in
// tenure.compiler.lowering.program.
constexpr std::int64_t kLikelyTurns = 8;

bool is_open_ended(std::span<const StepDescription> loop) {
  return loop[0].turns > kLikelyTurns && loop[0].body > 0 && loop[1].kernel == "narrow";
}

double cost_of(std::span<const StepDescription> steps) {
  double cost = 0;
  for (std::size_t i = 0; i < steps.size(); i += 1 + steps[i].body) {
    const std::int64_t turns = is_open_ended(steps.subspan(i)) ? kLikelyTurns : steps[i].turns;
    cost += steps[i].cost + turns * cost_of(steps.subspan(i + 1, steps[i].body));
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
  const std::span all(steps);
  prologue_cost_ = cost_of(all.first(prologue));
  tile_cost_ = cost_of(all.subspan(prologue));
  for (std::size_t i = 0; i < all.size(); ++i) may_run_long_ |= is_open_ended(all.subspan(i));
}

}  // namespace tenure

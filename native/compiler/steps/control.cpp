// Steps that decide which systems of a tile are live, and those that index by data.
#include "compiler/kernels/indexing.h"
#include "compiler/steps/adapt.h"

namespace tenure::TENURE_ISA {
namespace {

template <class V>
constexpr LaneSet kEveryLane = (LaneSet{1} << kLanesOf<V>)-1;

template <class V>
TENURE_INLINE LaneSet lanes_set_in(const Operand& mask, const Frame& frame) {
  V& cell = matrix<V>(mask, frame)[0];
  if (!any(cell != V{})) return 0;
  LaneSet lanes = 0;
  for (int lane = 0; lane < kLanesOf<V>; ++lane) lanes |= LaneSet{in_lane(cell, lane) != 0} << lane;
  return lanes;
}

template <class V>
void note(LaneSet failed, const Step& step, Frame& frame) {
  for (int lane = 0; lane < kLanesOf<V>; ++lane) {
    if (failed >> lane & 1 && !frame.status[lane]) frame.status[lane] = step.failure;
  }
}

template <class V>
void narrow(const Step& step, Frame& frame) {
  frame.dormant |= kEveryLane<V> & ~lanes_set_in<V>(step.operands[0], frame);
}

template <class V>
void fail(const Step& step, Frame& frame) {
  if (!any((matrix<V>(step.operands[0], frame)[0] != V{}) & (matrix<V>(step.operands[1], frame)[0] != V{})))
    return;
  const LaneSet failed =
      lanes_set_in<V>(step.operands[0], frame) & lanes_set_in<V>(step.operands[1], frame) & ~frame.dormant;
  note<V>(failed, step, frame);
  frame.stopped |= failed;
  frame.dormant |= failed;
}

template <class V>
void inherit(const Step& step, Frame& frame) {
  if (frame.shared_status == step.failure) note<V>(kEveryLane<V>, step, frame);
}

}  // namespace

#define CONTROL(name) {#name, name<Vector<T>>, name<T>}
#define INDEXING(name) {#name, adapt<Vector<T>, name<Vector<T>>>, adapt<T, name<T>>}

template <class T>
const Kernel* control_kernels() {
  static constexpr Kernel kernels[] = {
      CONTROL(narrow), CONTROL(fail), CONTROL(inherit), INDEXING(take), INDEXING(put), INDEXING(put_add), {},
  };
  return kernels;
}

template const Kernel* control_kernels<float>();
template const Kernel* control_kernels<double>();

}  // namespace tenure::TENURE_ISA

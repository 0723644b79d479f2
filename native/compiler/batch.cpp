#include "compiler/batch.h"

#include <algorithm>
#include <utility>

namespace tenure {

using Address __attribute__((may_alias)) = std::uintptr_t;

Batch::Batch(std::vector<std::int64_t> shape, std::vector<std::vector<std::int64_t>> strides)
    : shape_(std::move(shape)), strides_(std::move(strides)) {
  for (const std::int64_t n : shape_) size_ *= n;
}

std::int64_t Batch::locate(std::int64_t first, int lanes, char* const* addresses, Frame& frame) const {
  if (size_ == 1) {  // A bound step on one system would notice the work below.
    frame.active = 1;
    for (std::size_t argument = 0; argument < strides_.size(); ++argument)
      std::fill_n(frame.systems[argument], lanes, addresses[argument]);
    return lanes == 1 ? 0 : -1;
  }
  constexpr std::size_t kMaxAxes = 64;  // NumPy's limit.
  const std::size_t last = shape_.size() - 1;
  std::int64_t index[kMaxAxes], rest = first;
  for (std::size_t axis = last; axis > 0; --axis) {
    index[axis] = rest % shape_[axis];
    rest /= shape_[axis];
  }
  index[0] = rest;
  const std::int64_t following = (shape_[last] - index[last]) / lanes - 1;

  const int active = frame.active = static_cast<int>(std::min<std::int64_t>(lanes, size_ - first));
  // Each turn fills the lanes that lie along the last axis. As a rule, one turn fills them all.
  for (int lane = 0; lane < active;) {
    const int run = static_cast<int>(std::min<std::int64_t>(active - lane, shape_[last] - index[last]));
    for (std::size_t argument = 0; argument < strides_.size(); ++argument) {
      const std::int64_t* strides = strides_[argument].data();
      char* system = addresses[argument];
      for (std::size_t axis = 0; axis <= last; ++axis) system += index[axis] * strides[axis];
      char** systems = frame.systems[argument] + lane;
      for (std::int64_t i = 0, stride = strides[last]; i < run; ++i) systems[i] = system + i * stride;
    }
    lane += run;
    index[last] += run;
    for (std::size_t axis = last; axis > 0 && index[axis] == shape_[axis]; --axis) {
      index[axis] = 0;
      ++index[axis - 1];
    }
  }
  for (std::size_t argument = 0; active < lanes && argument < strides_.size(); ++argument) {
    char** systems = frame.systems[argument];
    std::fill(systems + active, systems + lanes, systems[active - 1]);
  }
  return following;
}

void Batch::advance(int lanes, Frame& frame) const {
  char*(*systems)[kMaxLanes] = frame.systems;
  for (const auto& strides : strides_) {
    // The inner loop is a vector addition or two. What it leaves in unused lanes is never read.
    Address* const lane = reinterpret_cast<Address*>(*systems++);
    const std::uintptr_t step = strides.back() * lanes;
    for (int first = 0; step != 0 && first < lanes; first += 4) {
      for (int i = 0; i < 4; ++i) lane[first + i] += step;
    }
  }
}

}  // namespace tenure

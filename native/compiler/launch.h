// A replay that Python calls with NumPy arrays. It is native because a small system takes less time to
// compute than a few Python calls do.
#pragma once

#include <nanobind/nanobind.h>

#include "compiler/replay.h"

namespace tenure {

class Launch {
 public:
  // The array `constants` is the replay's argument 0. See tenure.compiler.lowering.scratch for `new_lease`.
  Launch(Replay replay, nanobind::object constants, nanobind::object new_lease, const Workers& workers);

  // Runs without the GIL, unless the run is brief, and returns the failures or None.
  nanobind::object operator()(nanobind::tuple arrays, nanobind::list scratch) const;

 private:
  nanobind::object take_lease(nanobind::list scratch) const;

  Replay replay_;
  nanobind::object constants_, new_lease_;
  const Workers& workers_;
};

}  // namespace tenure

// The base of a bound step. It is native because a small system takes less time than a call of a Python
// method.
#pragma once

#include <nanobind/nanobind.h>

namespace tenure {

// Adds the class `Repeater` to the module. tenure/compiler/_native.pyi describes it.
void bind_repeater(nanobind::module_& module);

}  // namespace tenure

// Repeats a call that Python has checked before. It is native because finding the launch and making its
// results in Python takes longer than NumPy's whole product of a 64 by 64 matrix and a vector.
// tenure.compiler.calling.shortcuts describes the table.
#pragma once

#include <nanobind/nanobind.h>

namespace tenure {

// None unless `geometry` accepts the arrays. `out` is None, an array or a flat tuple of arrays.
nanobind::object shortcut_key(nanobind::tuple args, nanobind::handle out, nanobind::handle info);

// What the call returns, or None if the table has no shortcut for it.
nanobind::object take_shortcut(nanobind::dict table, nanobind::list scratch, nanobind::tuple receiver,
                               nanobind::tuple args, nanobind::handle out, nanobind::handle info);

}  // namespace tenure

// Calling Python from native frames, where the interpreter may be shutting down.
#pragma once

#include <nanobind/nanobind.h>

#include "cpu/parking.h"

namespace tenure::memory {

namespace nb = nanobind;

template <class... Arguments>
nb::object call_method(nb::handle object, const char* name, const char* format, Arguments... arguments) {
  PyObject* result = nullptr;
  parking_at_exit([&] { result = PyObject_CallMethod(object.ptr(), name, format, arguments...); });
  if (!result) throw nb::python_error();
  return nb::steal(result);
}

}  // namespace tenure::memory

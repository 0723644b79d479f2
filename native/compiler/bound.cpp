#include "compiler/bound.h"

#include "compiler/launch.h"

namespace nb = nanobind;

namespace tenure {
namespace {

struct Repeater {
  nb::object launch, arrays, scratch, out;  // All null unless the step needs no checks.
};

PyObject* call(PyObject* self, PyObject* args, PyObject* keywords) {
  try {
    const Repeater* const step = nb::inst_ready(self) ? nb::inst_ptr<Repeater>(self) : nullptr;
    if (!step || !step->launch.is_valid() || PyTuple_GET_SIZE(args) || keywords) {
      return PyObject_Call(nb::getattr(self, "_check_and_run").ptr(), args, keywords);
    }
    const nb::object failures = (*nb::inst_ptr<Launch>(step->launch))(nb::borrow<nb::tuple>(step->arrays),
                                                                      nb::borrow<nb::list>(step->scratch));
    if (!failures.is_none()) nb::getattr(self, "_fail")(failures);
    return nb::object(step->out).release().ptr();
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
  return nullptr;
}

}  // namespace

void bind_repeater(nb::module_& module) {
  static PyType_Slot slots[] = {{Py_tp_call, reinterpret_cast<void*>(call)}, {0, nullptr}};
  nb::class_<Repeater>(module, "Repeater", nb::type_slots(slots))
      .def(nb::init<>())
      .def("_repeat", [](Repeater& self, nb::handle_t<Launch> launch, nb::tuple arrays, nb::list scratch,
                         nb::object out) { self = {nb::borrow(launch), arrays, scratch, out}; });
}

}  // namespace tenure

// What the bindings of a layer need in order to compute without the GIL.
#pragma once

#include <nanobind/nanobind.h>

#include <chrono>

#include "cpu/parking.h"
#include "cpu/workers.h"

namespace tenure {

// Call with the GIL, when the module is imported.
inline const Workers& import_workers() {
  const nanobind::object capsule = nanobind::module_::import_("tenure.cpu._native").attr("workers");
  const void* workers = PyCapsule_GetPointer(capsule.ptr(), Workers::kCapsule);
  if (!workers) throw nanobind::python_error();
  return *static_cast<const Workers*>(workers);
}

// Releases the GIL while it lives, and lets a long computation notice Ctrl-C.
class Interruptible {
 public:
  Interruptible() : state_(PyEval_SaveThread()) {}
  Interruptible(const Interruptible&) = delete;
  Interruptible& operator=(const Interruptible&) = delete;
  ~Interruptible() { take_gil(); }

  // True once a signal handler has raised. Its exception stays set: after this object is gone, throw
  // nanobind::python_error. Call only on the thread that made this object. A call costs one clock reading.
  bool interrupted() {
    const auto now = std::chrono::steady_clock::now();
    if (interrupted_ || now - checked_ < std::chrono::milliseconds(100)) return interrupted_;
    checked_ = now;
    take_gil();
    interrupted_ = PyErr_CheckSignals() != 0;
    state_ = PyEval_SaveThread();
    return interrupted_;
  }

 private:
  void take_gil() {
    parking_at_exit([this] { PyEval_RestoreThread(state_); });
  }

  PyThreadState* state_;
  std::chrono::steady_clock::time_point checked_ = std::chrono::steady_clock::now();
  bool interrupted_ = false;
};

}  // namespace tenure

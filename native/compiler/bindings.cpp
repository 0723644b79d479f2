#include <nanobind/nanobind.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <array>

#include "compiler/arrays.h"
#include "compiler/bound.h"
#include "compiler/lapack.h"
#include "compiler/launch.h"
#include "compiler/shortcuts.h"
#include "cpu/python.h"

namespace nb = nanobind;
using namespace tenure;

namespace {

const Workers* workers;

// The fields of Operand and of StepDescription, in order.
using OperandFields = std::array<std::int64_t, 8>;
using StepFields = std::tuple<std::string, std::vector<OperandFields>, std::int32_t, std::int32_t,
                              std::int64_t, std::int64_t>;

Target target_of(const std::string& isa, int element, bool tiled) {
  return {isa_named(isa), static_cast<Element>(element), tiled};
}

void make_program(Program* self, const std::string& isa, int element, bool tiled,
                  const std::vector<StepFields>& fields, std::size_t prologue, std::size_t scratch_bytes,
                  std::size_t inputs) {
  std::vector<StepDescription> steps;
  for (const auto& [kernel, operands, failure, body, turns, cost] : fields) {
    steps.push_back({kernel, {}, failure, body, turns, cost});
    for (const OperandFields& x : operands) {
      steps.back().operands.push_back(
          {static_cast<std::int32_t>(x[0]), static_cast<Element>(x[1]), x[2], x[3], x[4], x[5], x[6], x[7]});
    }
  }
  new (self) Program(target_of(isa, element, tiled), steps, prologue, scratch_bytes, inputs);
}

void make_code(MachineCode* self, nb::bytes image, int lanes, std::size_t scratch_bytes, double tile_cost,
               bool calls_kernels, bool in_place, std::vector<std::int64_t> packed_bytes) {
  new (self) MachineCode({image.c_str(), image.size()},
                         {lanes, scratch_bytes, tile_cost, calls_kernels, in_place, std::move(packed_bytes)});
}

void make_launch(Launch* self, std::shared_ptr<const Program> program,
                 std::shared_ptr<const MachineCode> code, std::vector<std::int64_t> shape,
                 std::vector<std::vector<std::int64_t>> strides, int info, bool threaded,
                 nb::object constants, nb::object new_lease) {
  Replay replay(std::move(program), std::move(code), Batch(std::move(shape), std::move(strides)), info,
                threaded);
  new (self) Launch(std::move(replay), constants, new_lease, *workers);
}

void load_lapack_capsules(nb::dict capsules) {
  load_lapack([&](const std::string& name) { return nb::cast<nb::capsule>(capsules[name.c_str()]).data(); });
}

}  // namespace

NB_MODULE(_native, m) {
  workers = &import_workers();
  import_numpy();
  // Programs live in the caches of module-level functions, which Python need not clear at exit.
  nb::set_leak_warnings(false);

  m.def("load_lapack", load_lapack_capsules);
  m.def("geometry", [](nb::tuple arrays, std::size_t inputs) { return geometry(arrays, inputs, 0); });
  m.def("shortcut_key", shortcut_key, nb::arg(), nb::arg().none(), nb::arg().none());
  m.def("take_shortcut", take_shortcut, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(),
        nb::arg().none());
  m.def("cell_bytes", [](const std::string& isa) { return target_of(isa, 0, true).cell_bytes(); });
  nb::class_<Program>(m, "Program").def("__init__", make_program);
  nb::class_<MachineCode>(m, "MachineCode").def("__init__", make_code);
  nb::class_<Launch>(m, "Launch")
      .def("__init__", make_launch, nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg(), nb::arg(),
           nb::arg(), nb::arg())
      .def(
          "__call__",
          [](const Launch& launch, nb::tuple arrays, nb::list scratch, nb::handle /*stream*/) {
            return launch(arrays, scratch);
          },
          nb::arg(), nb::arg(), nb::arg().none());
  bind_repeater(m);
}

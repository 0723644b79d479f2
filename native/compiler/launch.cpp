#include "compiler/launch.h"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include "compiler/arrays.h"
#include "cpu/python.h"

namespace nb = nanobind;

namespace tenure {
namespace {

std::span<char> memory_of(nb::handle lease) {
  const auto fields = nb::cast<nb::tuple>(lease);
  return {reinterpret_cast<char*>(nb::cast<std::uintptr_t>(fields[0])), nb::cast<std::size_t>(fields[1])};
}

}  // namespace

Launch::Launch(Replay replay, nb::object constants, nb::object new_lease, const Workers& workers)
    : replay_(std::move(replay)),
      constants_(std::move(constants)),
      new_lease_(std::move(new_lease)),
      workers_(workers) {}

nb::object Launch::take_lease(nb::list scratch) const {
  const std::size_t bytes = replay_.workspace_bytes(workers_.count()) + replay_.arguments() * sizeof(char*);
  // A taken lease leaves None behind, since a list that shrinks and grows again calls malloc.
  for (std::size_t i = 0; i < scratch.size(); ++i) {
    nb::object lease = scratch[i];
    if (lease.is_none()) continue;
    scratch[i] = nb::none();
    if (memory_of(lease).size() >= bytes) return lease;
    break;  // It goes back to the pool before a larger one is asked for.
  }
  return new_lease_(bytes);
}

nb::object Launch::operator()(nb::tuple arrays, nb::list scratch) const {
  if (arrays.size() + 1 != replay_.arguments()) throw nb::value_error("wrong number of arrays");
  const nb::object lease = take_lease(scratch);
  // The addresses go at the end of the lease, so that a call allocates nothing.
  const std::span<char> memory = memory_of(lease);
  const std::span<char> workspace = memory.first(memory.size() - replay_.arguments() * sizeof(char*));
  char** const addresses = reinterpret_cast<char**>(workspace.data() + workspace.size());
  addresses[0] = address_of(constants_);
  for (std::size_t i = 0; i < arrays.size(); ++i) addresses[i + 1] = address_of(arrays[i]);

  std::vector<Failure> failures;
  if (replay_.is_brief()) {
    failures = replay_.run(addresses, workspace, workers_, [] { return false; });
  } else {
    Interruptible released;
    failures = replay_.run(addresses, workspace, workers_, [&released] { return released.interrupted(); });
  }
  if (PyErr_Occurred()) throw nb::python_error();

  std::size_t vacant = 0;
  while (vacant < scratch.size() && !scratch[vacant].is_none()) ++vacant;
  if (vacant < scratch.size()) {
    scratch[vacant] = lease;
  } else {
    scratch.append(lease);
  }
  return failures.empty() ? nb::none() : nb::cast(failures);
}

}  // namespace tenure

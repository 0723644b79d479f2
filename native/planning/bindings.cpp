#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include <chrono>

#include "cpu/python.h"
#include "planning/free_list.h"
#include "planning/solve.h"
#include "planning/sweep.h"

namespace nb = nanobind;
using namespace nb::literals;

namespace tenure::planning {
namespace {

using Column = std::vector<int64_t>;
using Clock = std::chrono::steady_clock;

// Runs `work(check)` without the GIL. `check()` unwinds it once a signal handler has raised.
template <class Work>
auto without_gil(Work work) {
  struct Interrupted {};
  try {
    Interruptible released;
    return work([&] {
      if (released.interrupted()) throw Interrupted{};
    });
  } catch (const Interrupted&) {
    throw nb::python_error();
  }
}

std::pair<Column, int64_t> solve_watched(const Columns& columns, Strategy strategy,
                                         std::optional<int64_t> capacity, int64_t work, double seconds,
                                         nb::handle watcher) {
  const Clock::time_point start = Clock::now();
  Clock::time_point watched = start;
  Solution solution = without_gil([&](auto check) {
    return solve(columns, {strategy, capacity, work}, [&](const Progress& progress) {
      check();
      const Clock::time_point now = Clock::now();
      if (std::chrono::duration<double>(now - start).count() >= seconds) return true;
      if (watcher.is_none() || now - watched < std::chrono::milliseconds(100)) return false;
      watched = now;
      const nb::gil_scoped_acquire gil;
      const double share =
          work ? std::min(1.0, static_cast<double>(progress.work) / static_cast<double>(work)) : 0;
      return nb::cast<bool>(watcher(progress.size, progress.bound, share));
    });
  });
  return {std::move(solution.offsets), solution.bound};
}

void bind_solver(nb::module_& m) {
  nb::enum_<Strategy>(m, "Strategy")
      .value("AUTO", Strategy::kAuto)
      .value("GREEDY", Strategy::kGreedy)
      .value("BEST_FIT", Strategy::kBestFit);
  nb::class_<Columns>(m, "Columns")
      .def(nb::init<Column, Column, Column, Column, Column, Column, Column>())
      .def_rw("groups", &Columns::groups)
      .def_rw("shifts", &Columns::shifts);
  m.def("solve", solve_watched, "columns"_a, nb::kw_only(), "strategy"_a, "capacity"_a.none(), "work"_a,
        "seconds"_a, "watcher"_a.none());
  m.def(
      "decide",
      [](const Columns& columns, int64_t size, bool overload, bool sliding, bool wasted_room,
         bool backjumping) { return decide(columns, size, {overload, sliding, wasted_room, backjumping}); },
      "columns"_a, "size"_a, nb::kw_only(), "overload"_a = true, "sliding"_a = true, "wasted_room"_a = true,
      "backjumping"_a = true);
}

void bind_free_list(nb::module_& m) {
  using State = std::pair<int64_t, std::vector<std::pair<int64_t, int64_t>>>;
  nb::class_<FreeList>(m, "FreeList")
      .def(nb::init<>())
      .def("allocate", [](FreeList& list, int64_t size) { return list.allocate(size); })
      .def("release", [](FreeList& list, int64_t offset, int64_t size) { list.release({offset, size}); })
      .def("__getstate__", [](const FreeList& list) { return State(list.top(), list.holes()); })
      .def("__setstate__",
           [](FreeList& list, const State& state) { new (&list) FreeList(state.first, state.second); });
}

void bind_sweep(nb::module_& m) {
  using Bytes = std::vector<uint64_t>;
  nb::class_<Sweep>(m, "Sweep")
      .def_ro("peak", &Sweep::peak)
      .def_ro("peak_time", &Sweep::peak_time)
      .def_ro("collisions", &Sweep::collisions);
  m.def("sweep", [](const Column& lowers, const Column& uppers, const Bytes& offsets, const Bytes& sizes) {
    return without_gil([&](auto check) { return sweep(lowers, uppers, offsets, sizes, check); });
  });
}

}  // namespace
}  // namespace tenure::planning

NB_MODULE(_native, m) {
  tenure::planning::bind_solver(m);
  tenure::planning::bind_free_list(m);
  tenure::planning::bind_sweep(m);
}

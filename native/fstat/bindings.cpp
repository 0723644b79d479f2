#include <nanobind/nanobind.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>

#include <bit>
#include <deque>
#include <vector>

#include "cpu/isa.h"
#include "cpu/python.h"
#include "fstat/sweep.h"
#include "fstat/text.h"

namespace nb = nanobind;
using namespace tenure;

namespace {

const Workers* workers;

using GridFields = std::array<long long, sizeof(Grid) / sizeof(long long)>;

struct Routines {
  const TableRoutines& tables;
  TileRoutine* tile;
};

Routines routines_for(std::string_view name) {
  [[maybe_unused]] const Isa isa = isa_named(name);
#if defined(__x86_64__)
  if (isa == Isa::avx512) return {avx512::table_routines, avx512::compute_tile};
  if (isa == Isa::avx2) return {avx2::table_routines, avx2::compute_tile};
#endif
  return {baseline::table_routines, baseline::compute_tile};
}

// Holds the memory of a contiguous array of at least `least` elements. None gives a null pointer.
template <class T>
class Held {
 public:
  Held(nb::handle array, long long least) {
    if (array.is_none()) return;
    const int flags = std::is_const_v<T> ? PyBUF_SIMPLE : PyBUF_WRITABLE;
    if (PyObject_GetBuffer(array.ptr(), &view_, flags) != 0) throw nb::python_error();
    if (size() < static_cast<std::size_t>(least) ||
        reinterpret_cast<std::uintptr_t>(view_.buf) % alignof(T)) {
      PyBuffer_Release(&view_);
      throw nb::value_error("an array is too small or misaligned");
    }
  }
  Held(const Held&) = delete;
  Held& operator=(const Held&) = delete;
  ~Held() { PyBuffer_Release(&view_); }

  T* data() const { return static_cast<T*>(view_.buf); }
  std::size_t size() const { return view_.len / sizeof(T); }

 private:
  Py_buffer view_{};
};

struct HeldDetectors {
  explicit HeldDetectors(nb::list atoms) {
    for (nb::handle array : atoms) {
      const auto& one = arrays.emplace_back(array, 0);
      detectors.push_back({one.data(), one.size()});
    }
  }

  std::deque<Held<const Atom>> arrays;
  std::vector<Detector> detectors;
};

long long bins_size(const Grid& grid) { return (grid.bins + 1) * kBinSize; }
long long totals_size(const Grid& grid) { return kTotalsHeader + (grid.bins + kEdgesInGroup) * 2 * kSums; }

std::size_t first_fault(std::string_view isa, nb::handle atoms) {
  const Held<const Atom> held(atoms, 0);
  return routines_for(isa).tables.first_fault({held.data(), held.size()});
}

void fill_tables(std::string_view isa, GridFields fields, nb::list atoms, long long origin, nb::handle bins,
                 nb::handle totals) {
  const auto grid = std::bit_cast<Grid>(fields);
  const TableRoutines& routines = routines_for(isa).tables;
  const HeldDetectors held(atoms);
  const Held<double> held_bins(bins, bins_size(grid)), held_totals(totals, totals_size(grid));
  routines.fill_bins(grid, held.detectors.data(), held.detectors.size(), origin, held_bins.data());
  if (held_totals.data()) routines.fill_totals(grid, held_bins.data(), held_totals.data());
}

double one_cell(std::string_view isa, nb::list atoms, std::uint32_t t_atom, bool exponential,
                std::uint32_t t0, std::uint32_t tau) {
  const HeldDetectors held(atoms);
  return routines_for(isa).tables.one_cell(held.detectors.data(), held.detectors.size(), t_atom, exponential,
                                           t0, tau);
}

std::tuple<double, long long, long long> sweep(std::string_view isa, GridFields fields, nb::handle table,
                                               nb::handle scratch, nb::handle map, nb::handle sums,
                                               double reference) {
  const auto grid = std::bit_cast<Grid>(fields);
  const Sweep sweep(grid);
  TileRoutine* compute_tile = routines_for(isa).tile;
  const Held<const double> held_table(table, grid.exponential ? bins_size(grid) : totals_size(grid));
  const Held<double> held_sums(sums, grid.rows + grid.columns);
  const Held<double> held_scratch(scratch, sweep.scratch_size(held_sums.data()));
  const Held<float> held_map(map, map.is_none() ? 0 : grid.rows * grid.columns);
  Cell peak;
  {
    Interruptible released;
    peak = sweep.run(compute_tile, held_table.data(), {held_map.data(), held_sums.data(), reference},
                     held_scratch.data(), *workers, [&released] { return released.interrupted(); });
  }
  if (PyErr_Occurred()) throw nb::python_error();
  return {peak.statistic, peak.row, peak.column};
}

nb::bytes lines(nb::handle t0, nb::handle tau, nb::handle values, int width, int digits) {
  const Held<const double> held_values(values, 0);
  const std::size_t count = held_values.size();
  const Held<const long long> held_t0(t0, count), held_tau(tau, count);
  const std::string text = map_lines({held_t0.data(), count}, {held_tau.data(), count},
                                     {held_values.data(), count}, width, digits);
  return nb::bytes(text.data(), text.size());
}

}  // namespace

NB_MODULE(_native, m) {
  using namespace nb::literals;
  workers = &import_workers();
  m.def("bins_size", [](GridFields grid) { return bins_size(std::bit_cast<Grid>(grid)); });
  m.def("totals_size", [](GridFields grid) { return totals_size(std::bit_cast<Grid>(grid)); });
  m.def("scratch_size",
        [](GridFields grid, bool sums) { return Sweep(std::bit_cast<Grid>(grid)).scratch_size(sums); });
  m.def("first_fault", first_fault);
  m.def("lines", lines);
  m.def("one_cell", one_cell);
  m.def("fill_tables", fill_tables, "isa"_a, "grid"_a, "atoms"_a, "origin"_a, "bins"_a, "totals"_a.none());
  m.def("sweep", sweep, "isa"_a, "grid"_a, "table"_a, "scratch"_a, "map"_a.none(), "sums"_a.none(),
        "reference"_a);
}

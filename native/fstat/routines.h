// The steps of a map, which are built once for each instruction set.
#pragma once

#include "fstat/atoms.h"

namespace tenure {

// Tiles are at most this wide, so that their totals or their sliding windows stay in the L1 cache from one
// row to the next.
inline constexpr long long kRectTileColumns = 384, kExpTileColumns = 64;

// A part of the map that one thread computes.
struct Tile {
  long long row, rows, column, columns;
  float* map;  // The whole map, or null.
  // These receive the sums of exp(F - reference) along each of the tile's rows and columns. Both may be null.
  double *row_sums, *column_sums;
  double reference;
  // The tile calls this after a step that may have been long, and is left unfinished if it returns true.
  bool (*stopped)(void* context);
  void* context;
};

struct TableRoutines {
  // Returns the index of the first atom that is out of order, is not finite or has a negative a2 or b2. If
  // there is none, it returns the count.
  std::size_t (*first_fault)(Detector detector);
  // These fill only the part of their table that the grid reaches. `origin` is the time of the first bin.
  void (*fill_bins)(const Grid& grid, const Detector* detectors, std::size_t count, long long origin,
                    double* bins);
  void (*fill_totals)(const Grid& grid, const double* bins, double* totals);
  // Computes F for one window directly from the atoms. It checks them, and returns NaN if they have any
  // fault.
  double (*one_cell)(const Detector* detectors, std::size_t count, long long t_atom, bool exponential,
                     long long t0, long long tau);
};

// The table is the bins for an exponential window, and otherwise the totals. Returns the tile's peak.
using TileRoutine = Cell(const Grid& grid, const double* table, const Tile& tile);

// clang-format off
namespace baseline { extern const TableRoutines table_routines; TileRoutine compute_tile; }
namespace avx2 { extern const TableRoutines table_routines; TileRoutine compute_tile; }
namespace avx512 { extern const TableRoutines table_routines; TileRoutine compute_tile; }
// clang-format on

}  // namespace tenure

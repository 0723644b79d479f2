// Spreads a map over the threads.
//
// The tiles depend on the grid alone, and their sums are added up in one order, so no result depends on the
// number of threads. Tiles run in rounds, which bounds the memory for those sums.
#pragma once

#include <functional>

#include "cpu/workers.h"
#include "fstat/routines.h"

namespace tenure {

class Sweep {
 public:
  explicit Sweep(const Grid& grid);

  struct Outputs {
    float* map;    // Or null.
    double* sums;  // The sum of exp(F - reference) for each row, and then for each column. Or null.
    double reference;
  };

  // The number of doubles that `run` needs.
  long long scratch_size(bool with_sums) const { return round_ * slot_size(with_sums); }

  // Returns the peak. Only the calling thread polls `interrupted`, and all threads stop once it returns true.
  Cell run(TileRoutine* compute_tile, const double* table, const Outputs& outputs, double* scratch,
           const Workers& workers, const std::function<bool()>& interrupted) const;

 private:
  long long slot_size(bool with_sums) const;
  Tile tile_at(long long index, const Outputs& outputs, double* slot) const;

  Grid grid_;
  long long height_, width_, across_, tiles_, round_;
};

}  // namespace tenure

// Transient F-statistic maps. The map is made in bands of rows, from the last to the first, and each band is
// reduced before the next is made. No thread reads what another thread of the same launch writes.
#pragma once

#include "cuda/kernels/grid.h"
#include "fstat/kernels/decay.h"
#include "fstat/kernels/rectangle.h"

namespace tenure::cuda {

struct Band {
  Index row, rows;
  float* cells;  // Of these rows alone.
};

// tenure/cuda/maps.py sets aside this many doubles for each.
static_assert(sizeof(DecayingWindow<double>) == 14 * sizeof(double) && sizeof(Cell) == 3 * sizeof(double));

TENURE_INLINE bool is_first_band(const Grid& grid, const Band& band) {
  return band.row + band.rows == grid.rows;
}

// A thread for each cell.
extern "C" __global__ void tenure_rect_band(Grid grid, Band band, const double* totals) {
  const Index cell = thread_index();
  if (cell >= band.rows * grid.columns) return;
  const Edges edges(grid);
  const TotalsLayout layout(grid);
  const double start = edges.start(band.row + cell / grid.columns);
  const double end = edges.rect_end(start + edges.duration<double>(cell % grid.columns));
  const auto first = layout.at<double, true>(totals, edges.rect_first(start));
  band.cells[cell] = first.statistic_up_to(layout.at<double, true>(totals, end));
}

// A thread slides a window up `stint` rows of a column. If that is the whole band, the window waits in
// `windows` for the next one. Otherwise `windows` is null, and each thread begins by summing its bins.
extern "C" __global__ void tenure_exp_band(Grid grid, Band band, Index stint, const double* bins,
                                           DecayingWindow<double>* windows) {
  const Index column = thread_index() % grid.columns, top = thread_index() / grid.columns * stint;
  if (top >= band.rows) return;
  const Edges edges(grid);
  DecayingWindow<double> window;
  if (!windows || is_first_band(grid, band)) {
    window.reset(grid, edges.duration<double>(column));
  } else {
    window = windows[column];
  }
  for (Index row = (top + stint < band.rows ? top + stint : band.rows) - 1; row >= top; --row) {
    window.move_to(edges.start(band.row + row), edges, bins);
    band.cells[row * grid.columns + column] = window.value();
  }
  if (windows) windows[column] = window;
}

// Each column has `parts` threads, which take its rows in turn. Each keeps a peak and a sum over all bands.
// `sums` may be null.
extern "C" __global__ void tenure_scan_columns(Grid grid, Band band, Index parts, double reference,
                                               Cell* peaks, double* sums) {
  const Index thread = thread_index(), column = thread % grid.columns;
  if (thread >= parts * grid.columns) return;
  const bool fresh = is_first_band(grid, band);
  Cell peak = fresh ? no_cell() : peaks[thread];
  double sum = fresh || !sums ? 0 : sums[thread];
  for (Index row = thread / grid.columns; row < band.rows; row += parts) {
    const double value = band.cells[row * grid.columns + column];
    peak = higher(peak, {value, static_cast<double>(band.row + row), static_cast<double>(column)});
    if (sums) sum += likelihood(value, reference);
  }
  peaks[thread] = peak;
  if (sums) sums[thread] = sum;
}

// Each row has `parts` threads, which take its columns in turn. `sums` is parts by the band's rows.
extern "C" __global__ void tenure_scan_rows(Grid grid, Band band, Index parts, double reference,
                                            double* sums) {
  const Index row = thread_index() / parts, part = thread_index() % parts;
  if (row >= band.rows) return;
  double sum = 0;
  for (Index column = part; column < grid.columns; column += parts) {
    sum += likelihood<double>(band.cells[row * grid.columns + column], reference);
  }
  sums[part * band.rows + row] = sum;
}

// Adds up an array of `parts` by `count` along its first axis.
extern "C" __global__ void tenure_add_parts(const double* sums, Index parts, Index count, double* totals) {
  const Index i = thread_index();
  if (i >= count) return;
  double total = 0;
  for (Index part = 0; part < parts; ++part) total += sums[part * count + i];
  totals[i] = total;
}

// Narrows `count` peaks down to `fewer`, among which is the highest.
extern "C" __global__ void tenure_narrow_peaks(const Cell* peaks, Index count, Index fewer, Cell* result) {
  const Index thread = thread_index();
  if (thread >= fewer) return;
  Cell peak = no_cell();
  for (Index i = thread; i < count; i += fewer) peak = higher(peak, peaks[i]);
  result[thread] = peak;
}

}  // namespace tenure::cuda

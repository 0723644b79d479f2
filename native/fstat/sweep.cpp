#include "fstat/sweep.h"

#include <algorithm>
#include <atomic>
#include <cstring>

// The header is included for `higher`, which merges the tiles' peaks.
#define TENURE_ISA baseline
#include "fstat/kernels/statistic.h"

namespace tenure {
namespace {

// An exponential window is summed afresh in each tile, so its tiles are tall.
constexpr long long kRectTileRows = 128, kExpTileRows = 32768;
// The tiles of one round may use this many doubles for their sums.
constexpr long long kRoundSize = 1 << 20;
// A thread gets at least this many cells, since computing fewer takes less time than waking it.
constexpr double kCellsPerThread = 30000;

// A slot holds a tile's peak, and then its sums.
constexpr long long kPeakSize = sizeof(Cell) / sizeof(double);

long long divide_up(long long a, long long b) { return (a + b - 1) / b; }

}  // namespace

Sweep::Sweep(const Grid& grid)
    : grid_(grid),
      height_(std::min(grid.rows, grid.exponential ? kExpTileRows : kRectTileRows)),
      width_(std::min(grid.columns, grid.exponential ? kExpTileColumns : kRectTileColumns)),
      across_(divide_up(grid.columns, width_)),
      tiles_(across_ * divide_up(grid.rows, height_)),
      round_(std::min({tiles_, kRoundSize / slot_size(true), 1024LL})) {}

long long Sweep::slot_size(bool with_sums) const { return kPeakSize + (with_sums ? height_ + width_ : 0); }

Tile Sweep::tile_at(long long index, const Outputs& outputs, double* slot) const {
  Tile tile{};
  tile.row = index / across_ * height_;
  tile.rows = std::min(height_, grid_.rows - tile.row);
  tile.column = index % across_ * width_;
  tile.columns = std::min(width_, grid_.columns - tile.column);
  tile.map = outputs.map;
  if (outputs.sums) {
    tile.row_sums = slot + kPeakSize;
    tile.column_sums = tile.row_sums + height_;
    tile.reference = outputs.reference;
  }
  return tile;
}

Cell Sweep::run(TileRoutine* compute_tile, const double* table, const Outputs& outputs, double* scratch,
                const Workers& workers, const std::function<bool()>& interrupted) const {
  const auto slot_at = [&, size = slot_size(outputs.sums)](long long i) { return scratch + i * size; };
  const double work = (grid_.rows + (grid_.exponential ? grid_.bins / 8.0 : 0)) * grid_.columns;
  const auto threads = static_cast<long long>(std::clamp<double>(work / kCellsPerThread, 1, workers.count()));
  if (outputs.sums) std::fill_n(outputs.sums, grid_.rows + grid_.columns, 0.0);

  Cell peak = baseline::no_cell();
  std::atomic<bool> given_up = false;
  for (long long first = 0; first < tiles_; first += round_) {
    const long long count = std::min(round_, tiles_ - first);
    std::atomic<long long> next = 0;
    workers.for_each_share(std::min(threads, count), [&](int share) {
      auto stopped = [&] {
        if (share == 0 && interrupted()) given_up = true;
        return given_up.load();
      };
      for (long long i; !stopped() && (i = next++) < count;) {
        double* slot = slot_at(i);
        Tile tile = tile_at(first + i, outputs, slot);
        tile.stopped = [](void* context) { return (*static_cast<decltype(stopped)*>(context))(); };
        tile.context = &stopped;
        const Cell cell = compute_tile(grid_, table, tile);
        std::memcpy(slot, &cell, sizeof cell);
      }
    });
    if (given_up) break;

    for (long long i = 0; i < count; ++i) {
      double* slot = slot_at(i);
      peak = baseline::higher(peak, {slot[0], slot[1], slot[2]});
      if (!outputs.sums) continue;
      const Tile tile = tile_at(first + i, outputs, slot);
      double *rows = outputs.sums + tile.row, *columns = outputs.sums + grid_.rows + tile.column;
      std::transform(rows, rows + tile.rows, tile.row_sums, rows, std::plus());
      std::transform(columns, columns + tile.columns, tile.column_sums, columns, std::plus());
    }
  }
  return peak;
}

}  // namespace tenure

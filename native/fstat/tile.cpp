// Computes a tile of the map, a row at a time, with one column in each lane.
#include "fstat/kernels/decay.h"
#include "fstat/kernels/rectangle.h"
#include "fstat/routines.h"

namespace tenure::TENURE_ISA {
namespace {

using Floats = Vector<float>;
using HalfFloats = Vector<float, kVectorBytes / 2>;
constexpr int kFloatsAtOnce = 2 * kColumnsAtOnce;

// Collects one row of a tile, and then stores and reduces it. All results come from the values as the map
// holds them, in float32, so they are the same whether or not it is kept.
class RowSink {
 public:
  RowSink(const Grid& grid, const Tile& tile) : tile_(tile), map_columns_(grid.columns) {}

  // The vector may hang over either end of the row.
  void put(Index column, Doubles x) { store(row_ + column, __builtin_convertvector(x, HalfFloats)); }

  void fill(Index column, Index end, float x) {
    for (; column < end; ++column) row_[column] = x;
  }

  // Prefetches the row of the map, so that its cache lines arrive while it is computed.
  void begin(Index row) const {
    if (!tile_.map) return;
    for (Index column = 0; column < tile_.columns; column += 16) __builtin_prefetch(in_map(row) + column, 1);
  }

  void finish(Index row) {
    store(row_ + tile_.columns, -infinity<Floats>());
    if (tile_.map) __builtin_memcpy(in_map(row), row_, tile_.columns * sizeof(float));
    find_peak(row);
    if (tile_.row_sums) add_likelihoods(row);
  }

  Cell close() const {
    if (tile_.row_sums) __builtin_memcpy(tile_.column_sums, column_sums_, tile_.columns * sizeof(double));
    return peak_;
  }

 private:
  float* in_map(Index row) const { return tile_.map + row * map_columns_ + tile_.column; }

  void find_peak(Index row) {
    Floats highest = -infinity<Floats>();
    for (Index column = 0; column < tile_.columns; column += kFloatsAtOnce) {
      highest = at_least(highest, load<Floats>(row_ + column));
    }
    if (!any(highest >= splat<Floats>(peak_.statistic))) return;
    float top = highest[0];
    for (int lane = 1; lane < kFloatsAtOnce; ++lane) top = at_least(top, highest[lane]);
    if (top == peak_.statistic && row > peak_.row) return;
    Index column = 0;
    while (!any(load<Floats>(row_ + column) == top)) column += kFloatsAtOnce;
    while (row_[column] != top) ++column;
    peak_ = {top, static_cast<double>(row), static_cast<double>(tile_.column + column)};
  }

  void add_likelihoods(Index row) {
    const double reference = tile_.reference;
    Doubles sum{};
    for (Index column = 0; column < tile_.columns; column += kColumnsAtOnce) {
      const Doubles x = likelihood(widen(load<HalfFloats>(row_ + column)), reference);
      sum += x;
      column_sums_[column / kColumnsAtOnce] += x;
    }
    double total = 0;
    for (int lane = 0; lane < kColumnsAtOnce; ++lane) total += sum[lane];
    tile_.row_sums[row - tile_.row] = total;
  }

  // GCC converts a vector in two halves, but makes one instruction of this loop.
  static Doubles widen(HalfFloats x) {
    Doubles wide;
    for (int lane = 0; lane < kColumnsAtOnce; ++lane) wide[lane] = x[lane];
    return wide;
  }

  const Tile tile_;
  const Index map_columns_;
  Cell peak_ = no_cell();
  alignas(Floats) float padded_[kFloatsAtOnce + kRectTileColumns + kFloatsAtOnce];
  float* const row_ = padded_ + kFloatsAtOnce;
  Doubles column_sums_[kRectTileColumns / kColumnsAtOnce] = {};
};
static_assert(kExpTileColumns <= kRectTileColumns && kColumnsAtOnce <= kEdgesInGroup);

template <bool with_errors>
Cell rect_tile(const Grid& grid, const double* table, const Tile& tile) {
  const Edges edges(grid);
  const TotalsLayout layout(grid);
  const Index columns = tile.columns;
  const double bins = grid.bins, shortest = edges.duration<double>(tile.column);
  RowSink sink(grid, tile);
  for (Index row = tile.row; row < tile.row + tile.rows; ++row) {
    sink.begin(row);
    const double start = edges.start(row), first_edge = edges.rect_first(start);
    // Windows that end outside the data are clamped to it, and so repeat one value.
    const auto repeated = [&](double end) {
      return layout.at<double, with_errors>(table, first_edge)
          .statistic_up_to(layout.at<double, with_errors>(table, end));
    };
    const Index edge = edges.nearest_edge(start + shortest);
    Index column = 0;
    if (edge < grid.bins) {
      const auto first = layout.at<Doubles, with_errors>(table, first_edge);
      Totals<Doubles, with_errors> end;
      if (layout.interleaved) {
        // Column c ends at edge + c. The loop begins a little early, where its loads are aligned.
        const Index early = clamp<Index>(1 - edge, 0, columns), inside = at_most(grid.bins - edge, columns);
        for (column = early - ((edge + early) & (kColumnsAtOnce - 1)); early < inside && column < inside;
             column += kColumnsAtOnce) {
          const double* parts = table + layout.offset(edge + column);
          TENURE_EACH_SUM
          for (int k = 0; k < end.kParts; ++k) end.parts[k] = load<Doubles>(parts + k * kEdgesInGroup);
          sink.put(column, first.statistic_up_to(end));
        }
        if (early > 0) sink.fill(0, early, repeated(1));
        column = at_least(inside, early);
      } else {
        for (; column < columns; column += kColumnsAtOnce) {
          const Doubles ends = edges.rect_end(start + edges.duration(count_from(tile.column + column)));
          if (ends[0] == bins) break;
          gather(end.parts, table + layout.offset(0), 2 * kSums, ends);
          sink.put(column, first.statistic_up_to(end));
        }
      }
    }
    if (column < columns) sink.fill(column, columns, repeated(bins));
    sink.finish(row);
  }
  return sink.close();
}

Cell exp_tile(const Grid& grid, const double* bins, const Tile& tile) {
  const Edges edges(grid);
  const Index groups = (tile.columns + kColumnsAtOnce - 1) / kColumnsAtOnce;
  DecayingWindow<Doubles> windows[kExpTileColumns / kColumnsAtOnce];
  for (Index group = 0; group < groups; ++group) {
    windows[group].reset(grid, edges.duration(count_from(tile.column + group * kColumnsAtOnce)));
  }
  RowSink sink(grid, tile);
  for (Index row = tile.row + tile.rows - 1; row >= tile.row; --row) {
    sink.begin(row);
    const double start = edges.start(row);
    bool summed_afresh = false;
    for (Index group = 0; group < groups; ++group) {
      summed_afresh |= windows[group].move_to(start, edges, bins);
      sink.put(group * kColumnsAtOnce, windows[group].value());
    }
    if (summed_afresh && tile.stopped(tile.context)) return no_cell();
    sink.finish(row);
  }
  return sink.close();
}

}  // namespace

Cell compute_tile(const Grid& grid, const double* table, const Tile& tile) {
  if (grid.exponential) return exp_tile(grid, table, tile);
  return table[0] != 0 ? rect_tile<true>(grid, table, tile) : rect_tile<false>(grid, table, tile);
}

}  // namespace tenure::TENURE_ISA

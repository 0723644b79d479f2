// Where windows begin and end. Edge i lies before bin i, and a window holds the bins between its two edges.
#pragma once

#include "compiler/kernels/floats.h"
#include "grid.h"

namespace tenure::TENURE_ISA {

// Doubles hold every time and edge exactly, and unlike integers they divide quickly in all lanes.
class Edges {
 public:
  TENURE_INLINE explicit Edges(const Grid& grid)
      : bins_(grid.bins),
        t_atom_(grid.t_atom),
        half_(grid.t_atom / 2),
        inverse_(1 / t_atom_),
        t0_(grid.t0),
        dt0_(grid.dt0),
        tau_(grid.tau),
        dtau_(grid.dtau),
        last_column_(grid.columns - 1) {}

  TENURE_INLINE double start(Index row) const { return t0_ + row * dt0_; }

  // Lanes past the last column repeat it.
  template <class V>
  TENURE_INLINE V duration(V column) const {
    return tau_ + at_most(column, splat<V>(last_column_)) * dtau_;
  }

  // Rounds a time to the nearest edge, and a tie upwards. The edge may lie outside the data.
  template <class V>
  TENURE_INLINE V nearest_edge(V time) const {
    return edge_before(time + half_);
  }

  // A rectangular window that lies outside the data is clamped to the nearest bin.
  TENURE_INLINE double rect_first(double start) const { return clamp(nearest_edge(start), 0.0, bins_ - 1); }

  template <class V>
  TENURE_INLINE V rect_end(V stop) const {
    return clamp(nearest_edge(stop), splat<V>(1), splat<V>(bins_));
  }

  // An exponential gives no weight to a bin that begins before it does, and is cut off at three decay times.
  TENURE_INLINE double exp_first(double start) const {
    return clamp(edge_before(start + (t_atom_ - 1)), 0.0, bins_);
  }

  template <class V>
  TENURE_INLINE V exp_end(double start, V tau) const {
    const V stop = start + 3 * tau;
    return at_least(stop < 0 ? V{} : rect_end(stop), splat<V>(exp_first(start)));
  }

 private:
  // Computes floor(time / t_atom) for a whole number of seconds, as a product that is rounded to nearest. The
  // shift puts each such time at least half a second from a tie, which far exceeds the product's rounding
  // error.
  template <class V>
  TENURE_INLINE V edge_before(V time) const {
    return nearest((time - (t_atom_ - 1) / 2) * inverse_);
  }

  double bins_, t_atom_, half_, inverse_, t0_, dt0_, tau_, dtau_, last_column_;
};

}  // namespace tenure::TENURE_ISA

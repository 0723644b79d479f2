// The windows of a map, and the bins that each covers.
//
// The headers in this folder are also compiled by NVRTC, by the rules in lane.h. V holds doubles, one for
// each of some neighbouring columns of the map.
#pragma once

namespace tenure {

// Times are in seconds from the start of the first bin, and lie within ±2³⁵.
struct Grid {
  long long exponential;  // Otherwise the window is rectangular.
  long long bins, t_atom;
  long long t0, dt0, rows;
  long long tau, dtau, columns;
};

// A cell of the map. Whole numbers are doubles here, so that all scratch memory has one type.
struct Cell {
  double statistic, row, column;
};

// A bin holds a2, b2, ab, the real and imaginary parts of fa and of fb, and last its `loudness`.
inline constexpr int kBinSize = 8;
// The statistic is made from the window's sum of each of those numbers but the loudness.
inline constexpr int kSums = 7;

// The table of running totals, which rectangle.h describes, has a header of 8 doubles and groups of 8 edges.
// Eight doubles fill a cache line.
inline constexpr int kTotalsHeader = 8, kEdgesInGroup = 8;

}  // namespace tenure

// The lines of a map's file. Formatting them in Python would take far longer than computing the map.
#pragma once

#include <span>
#include <string>

namespace tenure {

// Returns a line for each cell, as printf writes it with "  %10d %10d %- WIDTH.DIGITSg\n".
// Both `width` and `digits` are at most 17, and `digits` is at least 1.
std::string map_lines(std::span<const long long> t0, std::span<const long long> tau,
                      std::span<const double> values, int width, int digits);

}  // namespace tenure

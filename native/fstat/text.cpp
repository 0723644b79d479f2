#include "fstat/text.h"

#include <algorithm>
#include <charconv>
#include <cmath>

namespace tenure {
namespace {

constexpr int kTimeWidth = 10;
constexpr int kLongestNumber = 24;
constexpr int kMostQuickDigits = 9;
constexpr double kPowersOfTen[] = {1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9};

char* put_time(char* out, long long time) {
  char field[kLongestNumber];
  char* end = std::to_chars(field, std::end(field), time).ptr;
  return std::copy(field, end, std::fill_n(out, kTimeWidth - (end - field), ' '));
}

// Writes a value that is not negative as "%.DIGITSg" does. Nearly every 2F is a float32 from 1 up, and takes
// the quick path: its product with a small power of ten is exact in a double, and so rounds as printf rounds.
char* put_magnitude(char* out, double value, int digits) {
  const bool quick = digits <= kMostQuickDigits && value >= 1 && value < kPowersOfTen[digits - 1] &&
                     value == static_cast<float>(value);
  if (!quick) return std::to_chars(out, out + kLongestNumber, value, std::chars_format::general, digits).ptr;
  const auto whole = std::ranges::upper_bound(kPowersOfTen, value) - kPowersOfTen;
  const auto decimals = digits - whole;
  char* end = std::to_chars(out, out + kLongestNumber, std::llrint(value * kPowersOfTen[decimals])).ptr;
  char* point = end - decimals;
  while (end > point && end[-1] == '0') --end;
  if (end == point) return end;
  std::copy_backward(point, end, end + 1);
  *point = '.';
  return end + 1;
}

}  // namespace

std::string map_lines(std::span<const long long> t0, std::span<const long long> tau,
                      std::span<const double> values, int width, int digits) {
  std::string text;
  text.reserve(40 * values.size());
  for (std::size_t cell = 0; cell < values.size(); ++cell) {
    const double value = values[cell];
    char line[4 * kLongestNumber];
    char* out = put_time(std::fill_n(line, 2, ' '), t0[cell]);
    out = put_time(std::fill_n(out, 1, ' '), tau[cell]);
    char* sign = std::fill_n(out, 1, ' ');
    *sign = std::signbit(value) && !std::isnan(value) ? '-' : ' ';
    out = put_magnitude(sign + 1, std::abs(value), digits);
    out = std::fill_n(out, width - (out - sign), ' ');
    *out++ = '\n';
    text.append(line, out - line);
  }
  return text;
}

}  // namespace tenure

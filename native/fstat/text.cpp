#include "fstat/text.h"

#include <algorithm>
#include <charconv>
#include <cmath>

namespace tenure {
namespace {

constexpr int kTimeWidth = 10;

void append_time(std::string& text, long long time) {
  char field[24];
  char* end = std::to_chars(field, std::end(field), time).ptr;
  text.append(std::max<std::ptrdiff_t>(kTimeWidth - (end - field), 0), ' ').append(field, end - field);
}

void append_value(std::string& text, double value, int width, int digits) {
  char field[32] = {std::signbit(value) && !std::isnan(value) ? '-' : ' '};
  char* end =
      std::to_chars(field + 1, std::end(field), std::abs(value), std::chars_format::general, digits).ptr;
  text.append(field, end - field).append(std::max<std::ptrdiff_t>(width - (end - field), 0), ' ');
}

}  // namespace

std::string map_lines(std::span<const long long> t0, std::span<const long long> tau,
                      std::span<const double> values, int width, int digits) {
  std::string text;
  text.reserve(40 * values.size());
  for (std::size_t cell = 0; cell < values.size(); ++cell) {
    text += "  ";
    append_time(text, t0[cell]);
    text += ' ';
    append_time(text, tau[cell]);
    text += ' ';
    append_value(text, values[cell], width, digits);
    text += '\n';
  }
  return text;
}

}  // namespace tenure

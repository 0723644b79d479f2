// What a repeated call on a GPU needs of its operands, gathered in one pass. An operand is a tensor, or a
// number that travels with the launch.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "memory/handle.h"

namespace tenure::memory {

// Bytes that are equal only for operands that pass the same checks, and that one launch can serve. The first
// `inputs` are read, and the rest written. None unless some are tensors, and all those are usable and off the
// host.
nb::object geometry(const nb::tuple& operands, std::size_t inputs);

// Holds the operands' memory while a launch is submitted.
class Pins {
 public:
  Pins(const nb::tuple& operands, const char* operation);

  // A 64-bit word for each operand: a tensor's address, or a number's bytes. Python's numbers are doubles.
  nb::bytes words() const { return nb::bytes(words_.data(), words_.size() * sizeof words_[0]); }
  // A byte for each operand: the largest power of two up to 16 that divides its address, or 0 for a number.
  nb::bytes alignments() const { return nb::bytes(alignments_.data(), alignments_.size()); }
  void expose() const;

 private:
  std::vector<Hold> blocks_;
  std::vector<std::uint64_t> words_;
  std::string alignments_;
};

}  // namespace tenure::memory

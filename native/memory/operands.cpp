#include "memory/operands.h"

#include <bit>
#include <cstring>

#include "memory/error.h"
#include "memory/objects.h"

namespace tenure::memory {
namespace {

constexpr Address kWidestAccess = 16;

const Tensor* as_tensor(PyObject* operand) {
  const bool is_tensor = nb::handle(operand).type().is(python_half.tensor_type) && nb::inst_ready(operand);
  return is_tensor ? nb::inst_ptr<Tensor>(operand) : nullptr;
}

bool is_plain_number(PyObject* operand) {
  if (PyFloat_CheckExact(operand) || PyBool_Check(operand)) return true;
  if (!PyLong_CheckExact(operand)) return is_scalar(operand);
  int overflow;
  PyLong_AsLongLongAndOverflow(operand, &overflow);
  return !overflow;
}

std::uint64_t word_of_number(PyObject* number, const char* operation) {
  if (PyBool_Check(number)) return number == Py_True;
  if (PyFloat_CheckExact(number) || PyLong_CheckExact(number))
    return std::bit_cast<std::uint64_t>(nb::cast<double>(nb::handle(number)));
  Py_buffer bytes;
  if (PyObject_GetBuffer(number, &bytes, PyBUF_SIMPLE) != 0) throw nb::python_error();
  std::uint64_t word = 0;
  const bool fits = std::size_t(bytes.len) <= sizeof word;
  if (fits) std::memcpy(&word, bytes.buf, bytes.len);
  PyBuffer_Release(&bytes);
  if (!fits) throw Error(Error::kInput, operation, "only one real number can travel with a launch");
  return word;
}

// From a tensor's lowest byte to the one after its highest.
struct Extent {
  Address first = 0, low = 0, high = 0;
};

}  // namespace

nb::object geometry(const nb::tuple& operands, std::size_t inputs) {
  std::vector<std::uint64_t> key;
  std::vector<Extent> extents;
  bool has_tensor = false;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    PyObject* const operand = PyTuple_GET_ITEM(operands.ptr(), i);
    const Tensor* const tensor = as_tensor(operand);
    if (tensor ? !tensor->is_usable() || tensor->device()->host() : !is_plain_number(operand))
      return nb::none();
    if (i == 0) {
      key.reserve(12 * operands.size());
      extents.resize(operands.size());
      key.push_back(inputs);
    }
    key.push_back(reinterpret_cast<Address>(Py_TYPE(operand)));
    if (!tensor) continue;
    has_tensor = true;

    const Layout& layout = tensor->layout();
    const Address address = tensor->address();
    key.insert(key.end(), {reinterpret_cast<Address>(tensor->device().native),
                           reinterpret_cast<Address>(&tensor->dtype()), tensor->readonly(),
                           address % tensor->dtype().size, std::uint64_t(layout.rank())});
    Extent extent{address, address, address + tensor->dtype().size};
    for (const Axis& axis : layout) {
      key.insert(key.end(), {std::uint64_t(axis.extent), std::uint64_t(axis.stride)});
      (axis.stride < 0 ? extent.low : extent.high) += Address(axis.extent - 1) * Address(axis.stride);
    }
    if (layout.count() == 0) continue;
    extents[i] = extent;
    // Whether an output may overlap another operand depends on how far apart the two start.
    for (std::size_t j = 0; i >= inputs && j < i; ++j) {
      if (extent.low < extents[j].high && extents[j].low < extent.high)
        key.insert(key.end(), {j, address - extents[j].first});
    }
  }
  return has_tensor ? nb::object(nb::bytes(key.data(), key.size() * sizeof key[0])) : nb::none();
}

Pins::Pins(const nb::tuple& operands, const char* operation) {
  blocks_.reserve(operands.size());
  words_.reserve(operands.size());
  for (const nb::handle operand : operands) {
    if (const Tensor* const tensor = as_tensor(operand.ptr())) {
      Pin pin = tensor->pin(operation);
      words_.push_back(pin.address);
      alignments_.push_back(1 << std::countr_zero(pin.address | kWidestAccess));
      blocks_.push_back(std::move(pin.block));
    } else {
      words_.push_back(word_of_number(operand.ptr(), operation));
      alignments_.push_back(0);
    }
  }
}

void Pins::expose() const {
  for (const Hold& block : blocks_) block.get()->expose();
}

}  // namespace tenure::memory

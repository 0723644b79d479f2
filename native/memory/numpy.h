// Dtypes and arrays. Only numpy.cpp sees NumPy's C API.
#pragma once

#include <cstdint>

#include "memory/block.h"
#include "memory/interpreter.h"
#include "memory/layout.h"

namespace tenure::memory {

// There is one of each, and it lives for ever.
struct Dtype {
  char kind;  // NumPy's: b, i, u, f or c.
  std::int64_t size;
  PyObject* object = nullptr;
};

// Elements in memory. It keeps nothing alive.
struct Elements {
  Address address;
  Layout layout;
  const Dtype* dtype;
  bool readonly;
};

// Call once, before anything else here.
void import_numpy();

// Null if Tenure has no such dtype.
const Dtype* find_dtype(char kind, std::int64_t size);
// Takes whatever np.dtype takes.
const Dtype& parse_dtype(nb::handle dtype, const char* operation);

// Whether it is of one of NumPy's own scalar types.
bool is_scalar(nb::handle object);

Elements elements_of(nb::handle array, const char* operation);
// An array that keeps `base` alive.
nb::object to_array(const Elements& elements, nb::object base);

}  // namespace tenure::memory

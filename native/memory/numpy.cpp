#include "memory/numpy.h"

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#include <numpy/arrayobject.h>

#include "memory/arguments.h"
#include "memory/error.h"

namespace tenure::memory {
namespace {

Dtype dtypes[] = {{'f', 8}, {'f', 4}, {'u', 1}, {'i', 4}, {'i', 8}, {'b', 1}, {'f', 2},
                  {'i', 1}, {'i', 2}, {'u', 2}, {'u', 4}, {'u', 8}, {'c', 8}, {'c', 16}};

// Maps the name of each dtype to its place above. Looking it up costs less than having NumPy parse it.
PyObject* places = nullptr;

[[noreturn]] void unsupported(nb::handle dtype, const char* operation) {
  throw Error(Error::kInput, operation,
              "the dtype " + quote(dtype) +
                  " is not supported; use a NumPy dtype in this machine's byte order: " +
                  "bool, an integer, float16, float32, float64, complex64 or complex128");
}

const Dtype& supported(PyArray_Descr* descr, const char* operation) {
  const bool plain = PyTypeNum_ISNUMBER(descr->type_num) && PyArray_ISNBO(descr->byteorder);
  const Dtype* dtype = plain ? find_dtype(descr->kind, PyDataType_ELSIZE(descr)) : nullptr;
  if (!dtype) unsupported(nb::str(nb::handle(reinterpret_cast<PyObject*>(descr))), operation);
  return *dtype;
}

}  // namespace

void import_numpy() {
  if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
  const nb::object make = nb::module_::import_("numpy").attr("dtype");
  places = nb::dict().release().ptr();
  for (Dtype& dtype : dtypes) {
    dtype.object = make((dtype.kind + std::to_string(dtype.size)).c_str()).release().ptr();
    nb::handle{places}[nb::str(nb::handle(dtype.object))] = &dtype - dtypes;
  }
}

const Dtype* find_dtype(char kind, std::int64_t size) {
  for (const Dtype& dtype : dtypes) {
    if (dtype.kind == kind && dtype.size == size) return &dtype;
  }
  return nullptr;
}

const Dtype& parse_dtype(nb::handle dtype, const char* operation) {
  if (PyUnicode_CheckExact(dtype.ptr())) {
    if (PyObject* place = PyDict_GetItemWithError(places, dtype.ptr())) return dtypes[PyLong_AsLong(place)];
  }
  PyArray_Descr* descr = nullptr;
  if (!PyArray_DescrConverter(dtype.ptr(), &descr)) {
    discard_exception();
    unsupported(dtype, operation);
  }
  const nb::object owner = nb::steal(reinterpret_cast<PyObject*>(descr));
  return supported(descr, operation);
}

bool is_scalar(nb::handle object) { return PyArray_CheckAnyScalarExact(object.ptr()); }

Elements elements_of(nb::handle object, const char* operation) {
  if (!PyArray_Check(object.ptr())) throw Error(Error::kInput, operation, quote(object) + " is not an array");
  auto* array = reinterpret_cast<PyArrayObject*>(object.ptr());
  Elements elements{reinterpret_cast<Address>(PyArray_DATA(array)),
                    {},
                    &supported(PyArray_DESCR(array), operation),
                    !PyArray_ISWRITEABLE(array)};
  for (int i = 0; i < PyArray_NDIM(array); ++i) {
    elements.layout.push_back({PyArray_DIM(array, i), PyArray_STRIDE(array, i)});
  }
  return elements;
}

nb::object to_array(const Elements& elements, nb::object base) {
  npy_intp shape[Layout::kMaxRank], strides[Layout::kMaxRank];
  for (int i = 0; i < elements.layout.rank(); ++i) {
    shape[i] = elements.layout[i].extent;
    strides[i] = elements.layout[i].stride;
  }
  auto* descr = reinterpret_cast<PyArray_Descr*>(Py_NewRef(elements.dtype->object));
  nb::object array = nb::steal(PyArray_NewFromDescr(&PyArray_Type, descr, elements.layout.rank(), shape,
                                                    strides, reinterpret_cast<void*>(elements.address),
                                                    elements.readonly ? 0 : NPY_ARRAY_WRITEABLE, nullptr));
  if (!array.is_valid() ||
      PyArray_SetBaseObject(reinterpret_cast<PyArrayObject*>(array.ptr()), base.release().ptr()) < 0) {
    throw nb::python_error();
  }
  return array;
}

}  // namespace tenure::memory

#include <nanobind/nanobind.h>

#include "memory/arguments.h"
#include "memory/dlpack.h"
#include "memory/error.h"
#include "memory/objects.h"
#include "memory/operands.h"

using namespace nanobind::literals;

namespace tenure::memory {
namespace {

// Lets an argument be anything, so that a wrong one gets Tenure's message and not nanobind's.
constexpr auto kAny = nb::arg().none();

void translate(const std::exception_ptr& thrown, void* errors) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    PyErr_SetString(nb::handle(static_cast<PyObject*>(errors)).attr(error.type()).ptr(), error.what());
  }
}

template <class Native>
int traverse(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  return nb::inst_ready(self) ? nb::inst_ptr<Native>(self)->traverse(visit, arg) : 0;
}

void finalize(PyObject* self) {
  if (nb::inst_ready(self)) nb::inst_ptr<Tensor>(self)->run_deleter_early();
}

// Calling a Python subclass packs the arguments and looks up __new__ and __init__, which takes as long as
// allocating does. This makes the object directly. Further subclasses do not inherit it, and use __init__.
void construct_directly(nb::type_object buffer_type) {
  static PyObject* construct;
  const nb::handle type = buffer_type.release();
  construct = nb::cpp_function(
                  [type](nb::handle size, nb::handle dtype, nb::handle device) {
                    nb::object buffer = nb::inst_alloc(type);
                    construct_buffer(nb::inst_ptr<Buffer>(buffer), size, dtype, device);
                    nb::inst_mark_ready(buffer);
                    return buffer;
                  },
                  nb::name("Buffer"), "size"_a.none(), "dtype"_a.none() = "uint8", "device"_a.none() = "cpu")
                  .release()
                  .ptr();
  reinterpret_cast<PyTypeObject*>(type.ptr())->tp_vectorcall = [](PyObject*, PyObject* const* arguments,
                                                                  std::size_t count, PyObject* names) {
    return PyObject_Vectorcall(construct, arguments, count, names);
  };
}

nb::tuple to_tuple(const Layout layout, std::int64_t Axis::* field) {
  const auto tuple = nb::steal<nb::tuple>(PyTuple_New(layout.rank()));
  if (!tuple.is_valid()) throw nb::python_error();
  for (int i = 0; i < layout.rank(); ++i)
    PyTuple_SET_ITEM(tuple.ptr(), i, nb::int_(layout[i].*field).release().ptr());
  return tuple;
}

void bind_limit(nb::class_<Device>& device, const char* name, std::size_t Limits::* field) {
  device.def_prop_rw(
      name,
      [field](const Device& self) -> nb::object {
        const std::size_t limit = self.pool()->limits().*field;
        return limit == kUnlimited ? nb::none() : nb::cast(limit);
      },
      [field, name](Device& self, nb::handle value) {
        Limits limits = self.pool()->limits();
        limits.*field = value.is_none() ? kUnlimited : parse_size(value, name, "Device");
        self.pool()->set_limits(limits);
        self.settle();
      },
      nb::for_setter(kAny));
}

void bind_device(nb::module_& m) {
  nb::class_<Device> device(m, "Device");
  device
      .def("__init__", [](Device* self, const char* name, std::size_t alignment,
                          bool host) { new (self) Device(name, alignment, host); })
      .def("__str__", [](const Device& self) { return self.name().c_str(); })
      .def_prop_ro("_closed", &Device::closed)
      .def_prop_ro("_inherited", &Device::inherited)
      .def("_check", &Device::check)
      .def("_settle", &Device::settle)
      .def("_wait", &Device::wait)
      .def("_close", &Device::close)
      .def("_mark_inherited", &Device::mark_inherited)
      .def("_fail_allocation", &Device::fail_allocation)
      .def("_evict_all", [](Device& self) { self.pool()->evict_all(); })
      .def("_stats", [](const Device& self) {
        const Stats s = self.pool()->stats();
        return nb::make_tuple(s.in_use, s.cached, s.peak, s.allocations, s.system_allocations);
      });
  bind_limit(device, "limit", &Limits::total);
  bind_limit(device, "cache_limit", &Limits::cache);

  nb::class_<Recorder>(m, "Recorder")
      .def(nb::init<const Device&>())
      .def("stop", &Recorder::stop)
      .def("lifetimes", [](const Recorder& self) {
        nb::list lifetimes;
        for (const auto& l : self.lifetimes())
          lifetimes.append(nb::make_tuple(l.lower, l.upper, l.size, l.item_size));
        return lifetimes;
      });
}

// What tensors and buffers both offer.
template <class Native>
void bind_handle(nb::class_<Native>& type, const char* name) {
  type.def_prop_ro("device", [](const Native& self) { return self.device().object; })
      .def_prop_ro("dtype", [](const Native& self) { return nb::borrow(self.dtype().object); })
      .def_prop_ro("nbytes", &Native::nbytes)
      .def("_check", [name](const Native& self) { self.check(name); })
      .def("_check", &Native::check)
      .def("_pin", [name](const Native& self) { return self.pin(name); })
      .def("close", &Native::close,
           "Free an owner's memory, which invalidates its views, or close just this view. May be repeated.");
}

void bind_tensor(nb::module_& m) {
  static const PyType_Slot slots[] = {{Py_tp_traverse, reinterpret_cast<void*>(traverse<Tensor>)},
                                      {Py_tp_finalize, reinterpret_cast<void*>(finalize)},
                                      {}};
  const auto reshaped = [](TensorSelf self, nb::handle shape) {
    Layout wanted = parse_shape(shape, "Tensor.reshape");
    return view(self,
                reshape(self.p->checked_layout("Tensor.reshape"), std::move(wanted), self.p->dtype().size));
  };
  nb::class_<Tensor> tensor(m, "Tensor", nb::type_slots(slots));
  bind_handle(tensor, "Tensor");
  tensor.def_prop_ro("shape", [](const Tensor& self) { return to_tuple(self.layout(), &Axis::extent); })
      .def_prop_ro(
          "strides", [](const Tensor& self) { return to_tuple(self.layout(), &Axis::stride); },
          "The step along each axis, in bytes.")
      .def_prop_ro("ndim", [](const Tensor& self) { return self.layout().rank(); })
      .def_prop_ro("size", [](const Tensor& self) { return self.layout().count(); })
      .def_prop_ro("_readonly", &Tensor::readonly)
      .def_prop_ro("_contiguous", &Tensor::is_packed)
      .def_prop_ro("_freed", [](const Tensor& self) { return !self.is_bound(); })
      .def(
          "__getitem__",
          [](TensorSelf self, nb::handle key) {
            Selection selection = select(self.p->checked_layout("Tensor[...]"), key);
            return view(self, std::move(selection.layout), selection.offset);
          },
          kAny)
      .def("reshape", reshaped, "shape"_a.none(),
           "A view with another shape, in which one extent may be -1. Raises if that would need a copy.")
      .def("reshape", [reshaped](TensorSelf self, nb::args shape) { return reshaped(self, shape); })
      .def_prop_ro(
          "mT",
          [](TensorSelf self) { return view(self, swap_last_axes(self.p->checked_layout("Tensor.mT"))); },
          "A view with the last two axes swapped.")
      .def_prop_ro(
          "T", [](TensorSelf self) { return view(self, reverse_axes(self.p->checked_layout("Tensor.T"))); },
          "A view with the axes reversed.")
      .def(
          "resize", [](Tensor& self, nb::handle shape) { self.resize(parse_shape(shape, "Tensor.resize")); },
          "shape"_a.none(), "Change the shape in place, within the size that this tensor first had.")
      .def("_broadcast",
           [](TensorSelf self, const Tensor& target, const char* operation) {
             return view(self, broadcast(self.p->checked_layout(operation), target.layout(), operation));
           })
      .def("_window", window, kAny, kAny, kAny, kAny)
      .def("_array", to_numpy)
      .def("_capsule", [](const Tensor& self, int device_type, int device_id, bool versioned, bool copied) {
        Pin pin = self.pin("Tensor.__dlpack__");
        return dlpack::to_capsule(self.elements(), std::move(pin.block),
                                  {{device_type, device_id}, versioned, copied});
      });
}

void bind_buffer(nb::module_& m) {
  static const PyType_Slot slots[] = {{Py_tp_traverse, reinterpret_cast<void*>(traverse<Buffer>)}, {}};
  nb::class_<Buffer> buffer(m, "Buffer", nb::type_slots(slots));
  bind_handle(buffer, "Buffer");
  buffer
      .def("__init__", construct_buffer, "size"_a.none(), "dtype"_a.none() = "uint8",
           "device"_a.none() = "cpu")
      .def_prop_ro("size", &Buffer::size, "The number of elements.")
      .def_prop_ro(
          "offset", [](const Buffer& self) { return self.offset(); }, "Bytes from the start of the base.")
      .def_prop_ro("is_allocated", &Buffer::is_allocated, "Whether the base has memory.")
      .def_prop_ro(
          "is_initialized", [](const Buffer& self) { return self.is_bound(); },
          "Whether the base has memory, and this handle is bound to it.")
      .def(
          "allocate",
          [](BufferSelf self) {
            self.p->allocate();
            return nb::borrow(self.h);
          },
          "As ensure_allocated(), but raises if this buffer is already initialized.")
      .def(
          "ensure_allocated",
          [](BufferSelf self) {
            self.p->ensure_allocated("Buffer.ensure_allocated");
            return nb::borrow(self.h);
          },
          "Give the base memory if it has none, and bind this handle to it. Returns this buffer.")
      .def("deallocate", &Buffer::deallocate, "Free a base, or unbind a view. Raises the second time.")
      .def("view", nb::overload_cast<BufferSelf, nb::handle, nb::handle, nb::handle>(view), "size"_a.none(),
           "dtype"_a.none(), "offset"_a.none() = 0,
           "An unbound view of `size` elements, which starts `offset` bytes into this buffer.")
      .def("_tensor", to_tensor);
}

void bind_imports(nb::module_& m) {
  // Elements that lie in foreign memory, and are yet to be borrowed.
  nb::class_<Elements>(m, "Elements")
      .def(
          "__init__",
          [](Elements* self, nb::handle address, nb::handle shape, nb::handle dtype, nb::handle strides,
             bool readonly, const char* operation) {
            new (self) Elements(parse_elements(address, shape, dtype, strides, readonly, operation));
          },
          kAny, kAny, kAny, kAny, kAny, kAny)
      .def_rw("readonly", &Elements::readonly);
  m.def(
      "borrow",
      [](const Elements& elements, nb::handle device, nb::handle owner, nb::handle deleter,
         const char* operation) { return borrow(elements, find_device(device), owner, deleter, operation); },
      kAny, kAny, kAny, kAny, kAny);
  m.def("borrow_array", [](nb::handle array, nb::handle device, const char* operation) {
    DeviceRef host = find_device(device);
    return borrow(elements_of(array, operation), std::move(host), array, nb::none(), operation);
  });
  m.def(
      "open_capsule",
      [](nb::handle capsule, const char* operation) {
        dlpack::Import i = dlpack::from_capsule(capsule, operation);
        return nb::make_tuple(std::move(i.elements), i.place.device_type, i.place.device_id, i.versioned,
                              i.owner);
      },
      kAny, kAny);
}

}  // namespace
}  // namespace tenure::memory

NB_MODULE(_native, m) {
  using namespace tenure::memory;
  // An export may rightly be alive at exit, and what it holds with it.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate, nb::module_::import_("tenure.errors").release().ptr());
  import_numpy();

  m.attr("HOST_ALIGNMENT") = kHostAlignment;
  nb::class_<Pin>(m, "Pin").def_ro("address", &Pin::address);
  nb::class_<Pins>(m, "Pins")
      .def(nb::init<const nb::tuple&, const char*>())
      .def_prop_ro("words", &Pins::words)
      .def_prop_ro("alignments", &Pins::alignments)
      .def("expose", &Pins::expose);
  m.def("geometry", geometry);
  bind_device(m);
  bind_tensor(m);
  bind_buffer(m);
  bind_imports(m);
  m.def("empty", empty, kAny, kAny, kAny, kAny);
  m.def(
      "parse_dtype",
      [](nb::handle dtype, const char* operation) {
        return nb::borrow(parse_dtype(dtype, operation).object);
      },
      kAny, kAny);
  m.def("construct_directly", construct_directly);
  m.def("connect", [](nb::type_object tensor_type, nb::dict open_devices, nb::callable resolve_device) {
    python_half = {tensor_type.release(), open_devices.release(), resolve_device.release()};
  });
}

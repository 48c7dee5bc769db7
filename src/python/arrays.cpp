// Arrays pass both ways without a copy.
#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "anisogrid/anisogrid.h"
#include "python/bindings.h"

namespace ag::python {
namespace {

// Through the buffer protocol, since DLPack cannot describe byte-swapped or unaligned values.
anisogrid::ArrayView view_of_array(nb::handle array, std::string dtype, bool swapped) {
  const std::shared_ptr<Py_buffer> buffer(new Py_buffer{}, [](Py_buffer* taken) {
    const nb::gil_scoped_acquire gil;
    PyBuffer_Release(taken);
    delete taken;
  });
  if (PyObject_GetBuffer(array.ptr(), buffer.get(), PyBUF_STRIDES) != 0) throw nb::python_error();
  return {.first = buffer->buf,
          .dtype = std::move(dtype),
          .shape = {buffer->shape, buffer->shape + buffer->ndim},
          .strides = {buffer->strides, buffer->strides + buffer->ndim},
          .swapped = swapped,
          .owner = buffer};
}

// Its bytes, which NumPy then views as the right type.
nb::ndarray<nb::numpy, uint8_t> bytes_of(const anisogrid::ResultArray& array, size_t count) {
  using Owner = std::shared_ptr<void>;
  const nb::capsule owner(new Owner(array.values),
                          [](void* held) noexcept { delete static_cast<Owner*>(held); });
  return {array.values.get(), {count}, owner};
}

}  // namespace

void bind_arrays(nb::module_& module) {
  using anisogrid::ArrayView;
  using anisogrid::ResultArray;
  const nb::class_<ArrayView> view(module, "ArrayView");
  module.def("view_of", view_of_array);
  nb::class_<anisogrid::Sample>(module, "Sample")
      .def(nb::init<ArrayView, std::optional<ArrayView>, std::optional<ArrayView>,
                    std::optional<std::array<double, 3>>>());
  nb::class_<ResultArray>(module, "ResultArray")
      .def_ro("dtype", &ResultArray::dtype)
      .def_ro("shape", &ResultArray::shape)
      .def_ro("axes", &ResultArray::axes)
      .def("bytes", bytes_of);
}

}  // namespace ag::python

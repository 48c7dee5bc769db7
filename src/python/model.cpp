#include <nanobind/stl/filesystem.h>

#include "anisogrid/anisogrid.h"
#include "python/bindings.h"

namespace ag::python {

void bind_model(nb::module_& module) {
  nb::class_<anisogrid::Model>(module, "Model");
  module.def("load_model", anisogrid::load_model, nb::call_guard<nb::gil_scoped_release>());
}

}  // namespace ag::python

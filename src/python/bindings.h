// The parts of the extension anisogrid._core. The package's Python, in python/anisogrid, is its only user.
#pragma once

#include <nanobind/nanobind.h>

namespace ag::python {

namespace nb = nanobind;

void bind_model(nb::module_& module);

}  // namespace ag::python

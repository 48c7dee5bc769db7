#include "anisogrid/anisogrid.h"
#include "python/bindings.h"

// NOLINTNEXTLINE: nanobind's macro names the function
NB_MODULE(_core, module) {
  using namespace ag::python;
  module.attr("version") = AG_VERSION;
  const nb::exception<anisogrid::InputError> input_error(module, "InputError", PyExc_ValueError);
  bind_model(module);
}

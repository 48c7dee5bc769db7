#include <system_error>

#include "anisogrid/anisogrid.h"
#include "python/bindings.h"

namespace ag::python {
namespace {

// nanobind translates the other standard exceptions.
void translate(const std::exception_ptr& thrown, void* input_error) {
  try {
    std::rethrow_exception(thrown);
  } catch (const anisogrid::InputError& error) {
    PyErr_SetObject(static_cast<PyObject*>(input_error), as_str(error.what()).ptr());
  } catch (const anisogrid::Interrupted&) {
    PyErr_SetNone(PyExc_KeyboardInterrupt);
  } catch (const std::system_error& error) {
    PyErr_SetObject(PyExc_OSError, nb::make_tuple(error.code().value(), as_str(error.what())).ptr());
  }
}

void bind_errors(nb::module_& module) {
  PyObject* input_error =
      PyErr_NewExceptionWithDoc("anisogrid.InputError", "A fault in an argument, a config, data or a model.",
                                PyExc_ValueError, nullptr);
  module.attr("InputError") = nb::handle(input_error);
  nb::register_exception_translator(translate, input_error);
}

}  // namespace
}  // namespace ag::python

// NOLINTNEXTLINE: nanobind's macro names the function
NB_MODULE(_core, module) {
  using namespace ag::python;
  // A daemon thread's objects are still alive at exit, which is no leak.
  nb::set_leak_warnings(false);
  module.attr("version") = AG_VERSION;
  bind_errors(module);
  bind_arrays(module);
  bind_monitor(module);
  bind_layer(module);
  bind_network(module);
  bind_model(module);
  bind_commands(module);
}

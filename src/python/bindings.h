// The parts of the extension anisogrid._core. The package's Python, in python/anisogrid, is its only user.
#pragma once

#include <nanobind/nanobind.h>

#include <string_view>

namespace ag::python {

namespace nb = nanobind;

// Messages hold file names, which need not be valid UTF-8.
inline nb::str as_str(std::string_view text) {
  return nb::steal<nb::str>(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "backslashreplace"));
}

void bind_arrays(nb::module_& module);
void bind_monitor(nb::module_& module);
void bind_layer(nb::module_& module);
void bind_network(nb::module_& module);
void bind_model(nb::module_& module);
void bind_commands(nb::module_& module);

}  // namespace ag::python

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "config/writer.h"
#include "model/held_model.h"
#include "python/bindings.h"

namespace ag::python {

void bind_model(nb::module_& module) {
  using Given = anisogrid::Model;
  const nb::call_guard<nb::gil_scoped_release> without_gil;
  nb::class_<Given>(module, "Model")
      .def_rw("path", &Given::path)
      .def_prop_ro("inputs", [](const Given& given) { return given.held->model.inputs; })
      .def_prop_ro("outputs", [](const Given& given) { return given.held->model.outputs; })
      .def_prop_ro("has_own_spacing",
                   [](const Given& given) { return given.held->model.config->data.spacing.has_value(); })
      .def("config_text", [](const Given& given) { return format_config(given.held->model.config, "."); })
      .def("describe", [](const Given& given) { return given.held->model.network().describe(); });
  module.def("load_model", anisogrid::load_model, without_gil);
  module.def("save_model", anisogrid::save_model, without_gil);
  module.def(
      "export_onnx",
      [](const Given& model, const std::filesystem::path& output, const std::vector<std::string>& overrides,
         bool normalize, bool overwrite) {
        anisogrid::export_onnx({model, output, overrides, normalize, overwrite},
                               {.setting_names = {{"output", "`path`"}}});
      },
      without_gil);
}

}  // namespace ag::python

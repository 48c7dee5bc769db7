// The library's requests and results. Results that the command line can print as JSON come as that text.
#include <nanobind/stl/array.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "api/settings.h"
#include "config/quoting.h"
#include "predict/plan_cache.h"
#include "python/bindings.h"
#include "python/monitor.h"
#include "results/results_json.h"
#include "storage/hdf5/plugins.h"

namespace ag::python {
namespace {

// The request is the caller's own copy, which no other Python thread can change while this runs.
template <auto kCommand, class Request>
void def_command(nb::module_& module, const char* name) {
  module.def(
      name, [](const Request& request, Monitor& monitor) { return kCommand(request, monitor.context()); },
      nb::call_guard<nb::gil_scoped_release>());
}

void bind_settings(nb::module_& module) {
  using anisogrid::DeviceOptions;
  nb::class_<DeviceOptions>(module, "DeviceOptions").def(nb::init<std::string, int, size_t, std::string>());
  module.def("parse_memory", parse_memory);
  module.def("parse_flips", parse_flips);
  module.def("toml_string", [](const nb::bytes& text) { return toml_string({text.c_str(), text.size()}); });
  module.def("add_hdf5_plugins", storage::hdf5::add_plugin_folder);
}

void bind_train(nb::module_& module) {
  using Request = anisogrid::TrainRequest;
  using Result = anisogrid::TrainResult;
  nb::class_<Request>(module, "TrainRequest")
      .def(nb::init<>())
      .def_rw("config", &Request::config)
      .def_rw("config_text", &Request::config_text)
      .def_rw("train", &Request::train)
      .def_rw("validation", &Request::validation)
      .def_rw("folder", &Request::folder)
      .def_rw("overrides", &Request::overrides)
      .def_rw("device", &Request::device)
      .def_rw("overwrite", &Request::overwrite)
      .def_rw("resume", &Request::resume);
  nb::class_<Result>(module, "TrainResult")
      .def_prop_ro("model", [](const Result& result) { return result.model; })
      .def("json", [](const Result& result) { return as_json(*result.details); });
  def_command<anisogrid::train, Request>(module, "train");
}

void bind_batches(nb::module_& module) {
  using Request = anisogrid::ModelRequest;
  using anisogrid::FileOutcome;
  const nb::class_<PlanCache> cache(module, "PlanCache");
  module.def("make_plan_cache", anisogrid::make_plan_cache);
  nb::class_<Request>(module, "ModelRequest")
      .def_rw("cache", &Request::cache)
      .def_rw("model", &Request::model)
      .def_rw("ensemble", &Request::ensemble)
      .def_rw("flips", &Request::flips)
      .def_rw("samples", &Request::samples)
      .def_rw("overrides", &Request::overrides)
      .def_rw("device", &Request::device)
      .def_rw("tile", &Request::tile)
      .def_rw("rollout", &Request::rollout)
      .def("set_files", [](Request& request, const std::vector<std::filesystem::path>& files) {
        request.files.assign(files.begin(), files.end());
      });
  nb::class_<FileOutcome>(module, "FileOutcome")
      .def_ro("input", &FileOutcome::input)
      .def_ro("output", &FileOutcome::output)
      .def_ro("arrays", &FileOutcome::arrays)
      .def_prop_ro("error", [](const FileOutcome& file) { return as_str(file.error); });
}

void bind_predict(nb::module_& module) {
  using Request = anisogrid::PredictRequest;
  using Result = anisogrid::PredictResult;
  nb::class_<Request, anisogrid::ModelRequest>(module, "PredictRequest")
      .def(nb::init<>())
      .def_rw("folder", &Request::folder)
      .def_rw("format", &Request::format)
      .def_rw("probabilities", &Request::probabilities)
      .def_rw("measure", &Request::measure)
      .def_rw("labels_only", &Request::labels_only)
      .def_rw("dtype", &Request::dtype)
      .def_rw("compression", &Request::compression)
      .def_rw("overwrite", &Request::overwrite)
      .def_rw("skip_existing", &Request::skip_existing);
  nb::class_<Result>(module, "PredictResult")
      .def_ro("files", &Result::files)
      .def("input_axes",
           [](const Result& result, size_t file) { return result.details->input_axes.at(file); });
  def_command<anisogrid::predict, Request>(module, "predict");
}

void bind_evaluate(nb::module_& module) {
  using Request = anisogrid::EvaluateRequest;
  using Result = anisogrid::EvaluateResult;
  nb::class_<Request, anisogrid::ModelRequest>(module, "EvaluateRequest")
      .def(nb::init<>())
      .def_rw("table", &Request::table)
      .def_rw("report", &Request::report)
      .def_rw("overwrite", &Request::overwrite);
  nb::class_<Result>(module, "EvaluateResult")
      .def_ro("files", &Result::files)
      .def("json", [](const Result& result) {
        std::string text;
        write_json(*result.details, [&](std::string_view part) { text += part; });
        return text;
      });
  def_command<anisogrid::evaluate, Request>(module, "evaluate");
}

}  // namespace

void bind_commands(nb::module_& module) {
  bind_settings(module);
  bind_train(module);
  bind_batches(module);
  bind_predict(module);
  bind_evaluate(module);
}

}  // namespace ag::python

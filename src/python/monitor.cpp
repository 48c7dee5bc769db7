#include "python/monitor.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include "python/bindings.h"

namespace ag::python {

anisogrid::Context Monitor::context() {
  const auto set_progress = [this](std::optional<anisogrid::Progress> progress) {
    const std::scoped_lock lock(mutex_);
    progress_ = std::move(progress);
  };
  const auto add_line = [this](std::string_view line) {
    const std::scoped_lock lock(mutex_);
    lines_.emplace_back(line);
  };
  return {.log = add_line,
          .on_progress = set_progress,
          .on_progress_end = [set_progress] { set_progress({}); },
          .stop = &stop_,
          // The other settings have the same names as Python's arguments.
          .setting_names = {{"folder", "`out`"}, {"stop", "an interrupt"}, {"table", "`csv`"}}};
}

std::vector<std::string> Monitor::take_lines() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(lines_, {});
}

std::optional<anisogrid::Progress> Monitor::progress() {
  const std::scoped_lock lock(mutex_);
  return progress_;
}

void bind_monitor(nb::module_& module) {
  using anisogrid::Progress;
  nb::class_<Progress>(module, "Progress")
      .def_ro("done", &Progress::done)
      .def_ro("status", &Progress::status)
      .def_ro("voxels", &Progress::voxels)
      .def_ro("seconds", &Progress::seconds);
  nb::class_<Monitor>(module, "Monitor")
      .def(nb::init<>())
      .def("request_stop", &Monitor::request_stop)
      .def("progress", &Monitor::progress)
      .def("take_lines", [](Monitor& monitor) {
        nb::list lines;
        for (const std::string& line : monitor.take_lines()) lines.append(as_str(line));
        return lines;
      });
}

}  // namespace ag::python

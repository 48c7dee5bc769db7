#include <fmt/ranges.h>

#include "storage/scans/nrrd_header.h"

namespace ag::storage::scans {
namespace {

class NrrdSink final : public ScanSink {
 public:
  using ScanSink::ScanSink;

 private:
  void write_file() override {
    const Number number = without_half(layout().number);
    const std::string_view type =
        std::ranges::find(kNrrdTypes, number, [](const auto& entry) { return entry.first; })->second;
    // Channels come first, as in ITK.
    const std::string axes =
        fmt::format("{}{}{}", length('c') > 1 ? "c" : "", is_flat() ? "xy" : "xyz", has_time() ? "t" : "");
    std::string header = fmt::format("NRRD0004\ncontent: {}\ntype: {}\ndimension: {}\n", mark(),
                                     type.substr(0, type.find(',')), axes.size());
    header += for_each("sizes", axes, [&](char axis) { return std::to_string(length(axis)); });
    header += for_each("kinds", axes, [&](char axis) {
      return axis == 'c' ? "vector" : axis == 't' && !time_coordinate() ? "list" : "domain";
    });
    header += geometry_fields(axes);
    header += fmt::format("endian: little\nencoding: {}\n", compresses() ? "gzip" : "raw");

    const auto write = [&](OutputStream& to) {
      if (compresses()) to.start_compression(Encoding::gzip, layout().compression.level);
      write_values(to, "tzyxc", number);
    };
    OutputStream out(file().partial(), file().path());
    out.write(header);
    if (is_named(".nhdr")) {
      // A MetaImage prediction of the same case has the plain ".raw".
      out.write("data file: ./" + write_data_file(compresses() ? ".raw.gz" : ".nhdr.raw", write) + '\n');
    } else {
      out.write("\n");
      write(out);
    }
    out.close();
  }

  static std::string for_each(std::string field, const std::string& axes,
                              const std::function<std::string(char)>& value) {
    field += ':';
    for (const char axis : axes) field += ' ' + value(axis);
    return field + '\n';
  }

  std::string geometry_fields(const std::string& axes) const {
    std::optional<Affine> affine = placement();
    if (!affine) return {};
    const auto is_space = [](char axis) { return axis >= 'x'; };
    const std::string unit = '"' + unit_name(affine->micrometres) + '"';
    if (!geometry().affine) {
      return for_each("spacings", axes,
                      [&](char axis) {
                        return is_space(axis) ? fmt::to_string(affine->step_length(axis - 'x')) : "nan";
                      }) +
             for_each("units", axes, [&](char axis) { return is_space(axis) ? unit : R"("")"; });
    }
    const auto* own = input_header<NrrdSpace>();
    const NrrdSpace* space = own || !affine->is_anatomical ? own : &kNrrdSpaces.front();
    if (space) affine = space->turned(*affine);
    // ITK reads a 2-D image only in a space of two coordinates, which has no name.
    const TimeAxis* time = time_coordinate();
    const size_t coordinates = is_flat() && !own ? 2 : 3;
    const auto vector = [&](const Point& point, double when) {
      return fmt::format("({}{})", fmt::join(std::span(point).first(coordinates), ","),
                         time ? fmt::format(",{}", when) : "");
    };
    const auto direction = [&](char axis) {
      return is_space(axis)        ? vector(affine->steps[axis - 'x'], 0)
             : axis == 't' && time ? vector({}, time->step)
                                   : "none";
    };
    return (space && coordinates == 3 ? fmt::format("space: {}{}\n", space->name, time ? "-time" : "")
                                      : fmt::format("space dimension: {}\n", time ? 4 : coordinates)) +
           for_each("space directions", axes, direction) +
           fmt::format("space origin: {}\nspace units: {}{}\n",
                       vector(affine->origin, time ? time->origin : 0),
                       fmt::join(std::vector(coordinates, unit), " "), time ? R"( "")" : "");
  }

  // Few programs read an anatomical space with time, so an output has one only if its input did.
  const TimeAxis* time_coordinate() const {
    const std::optional<Affine>& affine = geometry().affine;
    return affine && !is_flat() && (!affine->is_anatomical || input_header<NrrdSpace>()) ? time_axis()
                                                                                         : nullptr;
  }
};

}  // namespace

std::unique_ptr<ArraySink> create_nrrd(const std::filesystem::path& path, const Geometry& geometry) {
  return create_sink<NrrdSink>(path, geometry);
}

}  // namespace ag::storage::scans

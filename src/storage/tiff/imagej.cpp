#include "storage/tiff/imagej.h"

#include <algorithm>
#include <sstream>

#include "base/error.h"
#include "base/text.h"

namespace ag::storage::tiff {
namespace {

constexpr std::string_view kImageJ = "its ImageJ description";
constexpr double kCentimetre = 1e4;  // in micrometres

Properties properties_of(const std::string& description) {
  Properties properties;
  std::istringstream lines(description);
  for (std::string line; std::getline(lines, line);) {
    const std::string_view view = line;
    if (const size_t sign = line.find('='); sign != std::string::npos)
      properties[std::string(trimmed(view.substr(0, sign)))] = trimmed(view.substr(sign + 1));
  }
  return properties;
}

std::string text_in(const Properties& properties, const std::string& name, const std::string& absent = "") {
  const auto found = properties.find(name);
  return found == properties.end() || found->second.empty() ? absent : found->second;
}

// A unit that ImageJ has taken from the resolution tags, which say nothing of z.
bool is_unit_of_resolution(const std::string& unit) { return unit == "cm" || unit.starts_with("inch"); }

// ImageJ reads the description as Latin-1 with Java's escapes. A unit that is known is given its usual name.
std::string imagej_unit(const std::string& unit) {
  if (Step{1, unit}.micrometres() == 1) return unit.starts_with("micron") || unit == "um" ? unit : "micron";
  if (Step{1, unit}.micrometres() == 1e-4) return "\\u00C5";
  std::string plain = unit == "µs" ? "us" : unit;
  std::erase_if(plain, [](char letter) { return letter < ' ' || letter > '~'; });
  return plain;
}

}  // namespace

Calibration calibration_of(const Properties& properties, const Resolution& resolution) {
  const auto number = [&](const std::string& name) {
    return number_in(text_in(properties, name)).value_or(0);
  };
  const std::string unit = text_in(properties, "unit");
  Calibration found = calibration_of(resolution);
  if (unit.starts_with("inch")) {
    found = calibration_of({resolution.y, resolution.x, "inch"});
  } else if (resolution.unit == "cm" && !unit.empty() && Step{1, unit}.micrometres() != kCentimetre) {
    // Micro-Manager has "um" beside tags in centimetres, and ImageJ converts those. With any other unit,
    // nothing says which of the two the tags are in.
    for (Step* step : {&found.y, &found.x}) *step = unit == "um" ? Step{step->micrometres(), unit} : Step();
  } else if (!unit.empty()) {
    // ImageJ too ignores 72 dpi, whatever unit its description has.
    const auto size = [&](double pixels) {
      return pixels > 0 && !(pixels == 72 && resolution.unit == "inch") ? 1 / pixels : 0;
    };
    found = {.y = {size(resolution.y), unit}, .x = {size(resolution.x), unit}};
  }
  if (found.y.size > 0) found.y.unit = text_in(properties, "yunit", found.y.unit);
  // A stack that was scanned downwards may have a negative spacing.
  found.z = {std::abs(number("spacing")), text_in(properties, "zunit", unit)};
  found.t = {number("finterval"), text_in(properties, "tunit", "sec")};
  found.origin = {number("zorigin"), number("yorigin"), number("xorigin")};
  return found;
}

Calibration imagej_calibration(const File& file) {
  return calibration_of(properties_of(file.description()), file.resolution);
}

Series imagej_series(const std::shared_ptr<const File>& file) {
  const Properties properties = properties_of(file->description());
  const auto count = [&](const std::string& name) {
    const std::string text = text_in(properties, name, "1");
    const double number = number_in(text).value_or(0);
    if (number < 1 || number > kMostPages || number != std::trunc(number))
      refuse("{}: {} has {}={}, which is no count of pages", file->path().string(), kImageJ, name, text);
    return static_cast<int64_t>(number);
  };
  const std::vector<const Page*> pages = file->main_pages();
  std::map<char, int64_t> lengths{{'c', count("channels")}, {'z', count("slices")}, {'t', count("frames")}};
  const auto product = [&] {
    return plane_count(*file, {lengths['t'], lengths['z'], lengths['c']}, kImageJ);
  };
  // Bio-Formats counts a pixel's samples as channels.
  const int64_t listed = pages.size() > 1 ? std::ssize(pages) : count("images");
  if (lengths['c'] == pages.front()->samples() && product() != listed) lengths['c'] = 1;
  // A plain stack only has a number of images.
  if (product() == 1) {
    lengths['z'] = count("images") > 1 && pages.front()->samples() == 1 ? count("images") : listed;
  } else if (properties.contains("images") && count("images") != product() && pages.size() == 1 &&
             pages.front()->samples() == 1) {
    refuse("{}: {} has {} images, but {} frames of {} slices and {} channels", file->path().string(), kImageJ,
           count("images"), lengths['t'], lengths['z'], lengths['c']);
  }

  std::string order = lower_case(text_in(properties, "order", "default"));
  if (order == "default") order = "czt";
  if (!std::ranges::is_permutation(order, std::string_view("czt")))
    refuse("{}: {} has order={}, which is no order of c, z and t", file->path().string(), kImageJ, order);
  Series series{.source = std::string(kImageJ),
                .files = {file},
                .planes = planes_from(*file, pages, product(), kImageJ),
                .calibration = calibration_of(properties, file->resolution)};
  series.lay_out(
      {{order[2], lengths[order[2]]}, {order[1], lengths[order[1]]}, {order[0], lengths[order[0]]}});
  // ImageJ leaves out a spacing of 1.
  if (Step& z = series.calibration.z; lengths['z'] > 1 && !properties.contains("spacing") &&
                                      (properties.contains("zunit") || !is_unit_of_resolution(z.unit))) {
    z.size = 1;
  }
  return series;
}

std::string imagej_description(const Shape& lengths, const Calibration& calibration,
                               std::optional<double> scale, bool is_compressed) {
  std::string text = "ImageJ=1.11a\n";
  const auto add = [&](std::string_view name, const auto& value) {
    text += fmt::format("{}={}\n", name, value);
  };
  // Given this for uncompressed pages, ImageJ expects their values one after another, with no tags between.
  if (is_compressed) add("images", value_count(lengths));
  if (lengths[2] > 1) add("channels", lengths[2]);
  if (lengths[1] > 1) add("slices", lengths[1]);
  if (lengths[0] > 1) add("frames", lengths[0]);
  add("hyperstack", "true");
  if (lengths[2] > 1) add("mode", "grayscale");
  const auto& [z, y, x, t, origin] = calibration;
  const std::string unit = x.size > 0 ? imagej_unit(x.unit) : z.size > 0 ? imagej_unit(z.unit) : "";
  if (!unit.empty()) add("unit", unit);
  if (y.size > 0 && imagej_unit(y.unit) != unit) add("yunit", imagej_unit(y.unit));
  if (z.size > 0 && imagej_unit(z.unit) != unit) add("zunit", imagej_unit(z.unit));
  if (z.size > 0 && (z.size != 1 || !unit.empty())) add("spacing", z.size);
  if (t.size > 0) add("finterval", t.size);
  if (t.size > 0) add("tunit", imagej_unit(t.unit));
  for (int axis = 0; axis < 3; ++axis) {
    if (origin[axis] != 0) add(fmt::format("{}origin", "zyx"[axis]), origin[axis]);
  }
  // A straight line from stored numbers to values.
  if (scale) text += fmt::format("cf=0\nc0=0\nc1={}\nvunit=probability\n", *scale);
  return text;
}

}  // namespace ag::storage::tiff

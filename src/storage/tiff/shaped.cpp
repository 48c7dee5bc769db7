#include "storage/tiff/shaped.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/text.h"
#include "storage/tiff/imagej.h"
#include "storage/tiff/ome.h"

namespace ag::storage::tiff {
namespace {

constexpr std::string_view kShaped = "tifffile's description";

struct Shaped {
  Shape shape;
  Properties properties;  // its other members that are numbers or text
};

std::optional<Shaped> parse_shaped(std::string description) {
  // Before it used JSON, it wrote "shape=(4,5,6)".
  if (description.starts_with("shape=(") && description.ends_with(')'))
    description = "{\"shape\": [" + description.substr(7, description.size() - 8) + "]}";
  if (!description.starts_with('{')) return {};
  const auto json = nlohmann::json::parse(description, nullptr, false);
  if (!json.is_object() || !json.contains("shape") || !json["shape"].is_array()) return {};
  Shaped shaped;
  for (const auto& length : json["shape"]) {
    if (!length.is_number_integer()) return {};
    shaped.shape.push_back(length.get<int64_t>());
  }
  for (const auto& [name, value] : json.items()) {
    if (value.is_string()) shaped.properties[name] = value.get<std::string>();
    if (value.is_number()) shaped.properties[name] = fmt::format("{}", value.get<double>());
  }
  return shaped;
}

// People pass it the names that ImageJ or OME would take.
Calibration calibration_of(const Shaped& shaped, const File& file) {
  if (shaped.properties.contains("PhysicalSizeX")) return ome_calibration(shaped.properties);
  return calibration_of(shaped.properties, file.resolution);
}

// Axes that are neither space nor channels, such as positions or angles, hold volumes of their own, as t
// does.
char letter_of(char code, std::string_view codes) {
  if (code == 's' || code == 'e') return 'c';
  if (code == 'q' || code == 'i') return kUnnamed;
  const bool is_other = std::string_view("tczyx").find(code) == std::string_view::npos;
  return is_other && code != 'd' && codes.find('x') != std::string_view::npos ? 't' : code;
}

// The array keeps the shape that it was saved with. Its last dimensions, but for those of length 1, are the
// page's.
std::vector<Axis> axes_of(const Shaped& shaped, const Page& page, const File& file) {
  std::vector<Axis> axes;
  for (const int64_t length : shaped.shape) axes.push_back({kUnnamed, length});
  auto next = axes.rbegin();
  for (const PageAxis own : {kInterleaved, kColumns, kRows, kDepth, kPlanar}) {
    if (page.shape[own] == 1) continue;
    next = std::find_if(next, axes.rend(), [](const Axis& axis) { return axis.length != 1; });
    if (next == axes.rend() || next->length != page.shape[own]) {
      refuse("{}: {} has the shape {}, but its page is {}", file.path().string(), kShaped,
             describe(shaped.shape), page.describe());
    }
    // Without samples, a page may be any two dimensions, as in an array with its channels last.
    *next++ = {page.samples() > 1 ? "czyxc"[own] : kUnnamed, page.shape[own], own};
  }
  if (!shaped.properties.contains("axes")) return axes;
  const std::string codes = lower_case(shaped.properties.at("axes"));
  if (codes.size() != axes.size()) {
    refuse("{}: {} has the shape {}, but the axes \"{}\"", file.path().string(), kShaped,
           describe(shaped.shape), shaped.properties.at("axes"));
  }
  for (size_t d = 0; d < axes.size(); ++d) axes[d].letter = letter_of(codes[d], codes);
  // Else it would be a second axis of channels beside the samples.
  if (std::ranges::count(axes, 'c', &Axis::letter) > 1)
    std::erase_if(axes, [](const Axis& axis) { return axis.letter == 'c' && axis.length == 1; });
  return axes;
}

Series one_series(const std::shared_ptr<const File>& file, const Shaped& shaped,
                  std::span<const Page* const> pages) {
  Series series{.source = std::string(kShaped),
                .title = shaped.properties.contains("name") ? shaped.properties.at("name") : "",
                .files = {file},
                .axes = axes_of(shaped, *pages.front(), *file),
                .calibration = calibration_of(shaped, *file)};
  Shape outer;
  for (const Axis& axis : series.axes) outer.push_back(axis.of_page ? 1 : axis.length);
  series.planes = planes_from(*file, pages, plane_count(*file, outer, kShaped), kShaped);
  const Shape steps = dense_strides(outer);
  for (size_t d = 0; d < outer.size(); ++d) series.axes[d].plane_step = steps[d];
  return series;
}

// A stack that is written a page at a time gets a description for each. Other programs see it as the stack
// that was meant.
bool is_written_page_by_page(std::span<const Series> all) {
  return all.size() > 1 && std::ranges::all_of(all, [&](const Series& series) {
           return series.planes.size() == 1 && series.page().shape[kDepth] == 1 &&
                  series.page().is_like(all.front().page()) && series.title == all.front().title;
         });
}

}  // namespace

bool is_shaped(const std::string& description) { return parse_shaped(description).has_value(); }

Calibration shaped_calibration(const File& file) {
  return calibration_of(parse_shaped(file.description()).value(), file);
}

std::vector<Series> shaped_series(const std::shared_ptr<const File>& file) {
  const std::vector<const Page*> pages = file->main_pages();
  std::vector<Series> all;
  for (auto first = pages.begin(); first != pages.end();) {
    const Page& page = **first;
    const std::optional<Shaped> shaped = parse_shaped(page.description);
    if (!shaped) refuse("{}: its first page is a preview, and the next has no shape", file->path().string());
    // A program that rewrites a file may give every page the first one's description.
    const double stated =
        std::accumulate(shaped->shape.begin(), shaped->shape.end(), 1.0, std::multiplies<>());
    auto end = first + 1;
    while (end != pages.end() &&
           (!is_shaped((*end)->description) ||
            ((*end)->description == page.description && !page.description.ends_with("\"truncated\": true}") &&
             static_cast<double>((end - first) * value_count(page.shape)) < stated))) {
      ++end;
    }
    all.push_back(one_series(file, *shaped, {first, end}));
    first = end;
  }
  if (!is_written_page_by_page(all)) return all;
  Series stack = all.front();
  stack.source = "its pages";
  stack.planes = planes_from(*file, pages, std::ssize(pages), kShaped);
  stack.lay_out({{kUnnamed, std::ssize(pages)}});
  return {stack};
}

}  // namespace ag::storage::tiff

#include "storage/tiff/ome.h"

#include <algorithm>
#include <pugixml.hpp>
#include <set>
#include <sstream>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"

namespace ag::storage::tiff {
namespace {

namespace fs = std::filesystem;
using Element = pugi::xml_node;

constexpr std::string_view kOme = "its OME-XML";
constexpr const char* kMicrometre = "µm";

// Any namespace may have a prefix.
std::string_view local_name(const Element& element) {
  const std::string_view name = element.name();
  return name.substr(name.find(':') + 1);
}

std::vector<Element> children(const Element& parent, std::string_view name) {
  std::vector<Element> found;
  for (const Element& element : parent) {
    if (local_name(element) == name) found.push_back(element);
  }
  return found;
}

Element child(const Element& parent, std::string_view name) {
  return parent.find_child([&](const Element& element) { return local_name(element) == name; });
}

std::string ome_type(Number number) {
  if (number == Number::float32) return "float";
  return number == Number::float64 ? "double" : describe(NumberType{number});
}

// The start tag of the OME element, from its name on, or nothing.
std::string_view root_tag_of(std::string_view xml) {
  for (size_t at = xml.find("OME", 1); at != std::string_view::npos; at = xml.find("OME", at + 1)) {
    const std::string_view rest = xml.substr(at);
    if ((xml[at - 1] == '<' || xml[at - 1] == ':') && rest.substr(3, 1).find_first_of(" \t\r\n>") == 0)
      return rest.substr(0, rest.find('>'));
  }
  return {};
}

// The XML that describes a file, which may be kept in another.
class Metadata {
 public:
  explicit Metadata(const File& file) : path_(file.path()) {
    require_parsed(document_.load_string(file.description().c_str()), path_);
    uuid_ = root().attribute("UUID").value();
    if (const Element pointer = child(root(), "BinaryOnly")) {
      const fs::path other = existing(pointer.attribute("MetadataFile").value());
      require_parsed(starts_as_tiff(other) ? document_.load_string(File(other, 1).description().c_str())
                                           : document_.load_file(other.c_str()),
                     other);
      return;
    }
    // A file that names only one is that one, whatever it has been renamed to.
    std::set<std::string> named;
    for (const Element& image : children(root(), "Image")) {
      for (const Element& run : children(child(image, "Pixels"), "TiffData")) {
        const Element link = child(run, "UUID");
        named.insert(std::string(link.attribute("FileName").value()) + link.child_value());
      }
    }
    is_alone_ = named.size() <= 1;
  }

  Element root() const { return document_.document_element(); }

  // Those that have planes in this file.
  std::vector<Element> images() const {
    std::vector<Element> all = children(root(), "Image");
    // The specification asks for a TiffData, but one image can only be meant to fill the pages in order.
    if (all.size() == 1 && !child(child(all.front(), "Pixels"), "TiffData")) return all;
    std::erase_if(all, [&](const Element& image) {
      return std::ranges::none_of(children(child(image, "Pixels"), "TiffData"),
                                  [&](const Element& run) { return is_here(run); });
    });
    return all;
  }

  // Of a TiffData element.
  fs::path file_of(const Element& run) const {
    return is_here(run) ? path_ : existing(child(run, "UUID").attribute("FileName").value());
  }

 private:
  bool is_here(const Element& run) const {
    const Element link = child(run, "UUID");
    return !link || is_alone_ || (!uuid_.empty() && trimmed(link.child_value()) == uuid_) ||
           path_.filename() == link.attribute("FileName").value();
  }

  fs::path existing(const std::string& name) const {
    if (name.empty()) refuse("{}: {} refers to another file, but gives no name for it", path_.string(), kOme);
    fs::path other = path_.parent_path() / name;
    if (std::error_code ignored; !fs::is_regular_file(other, ignored))
      refuse("{}: it is one of several files of an OME-TIFF, and {} is missing", path_.string(),
             other.string());
    return other;
  }

  static void require_parsed(const pugi::xml_parse_result& result, const fs::path& path) {
    if (!result)
      refuse("{}: {} is damaged at byte {}: {}", path.string(), kOme, result.offset, result.description());
  }

  fs::path path_;
  pugi::xml_document document_;
  std::string uuid_;
  bool is_alone_ = false;
};

// Makes the series of one file's images, and opens each other file once.
class ImageReader {
 public:
  explicit ImageReader(const std::shared_ptr<const File>& file)
      : file_(*file), metadata_(*file), opened_{{file->path(), file}} {}

  std::vector<Series> read_all() {
    std::vector<Series> all;
    for (const Element& image : metadata_.images()) {
      Series& series =
          all.emplace_back(Series{.source = std::string(kOme), .title = image.attribute("Name").value()});
      series.problem = input_error_of([&] { read(image, series); });
    }
    if (all.empty()) fail("has no image in this file");
    return all;
  }

 private:
  [[noreturn]] void fail(const std::string& fault) const {
    refuse("{}: {} {}", file_.path().string(), kOme, fault);
  }

  int64_t count_in(const Element& element, const std::string& name,
                   std::optional<int64_t> absent = {}) const {
    const pugi::xml_attribute attribute = element.attribute(name.c_str());
    if (!attribute && absent) return *absent;
    const double number = number_in(attribute.value()).value_or(-1);
    if (number < 0 || number > UINT32_MAX || number != std::trunc(number))
      fail(attribute ? fmt::format("has {}=\"{}\", which is no count", name, attribute.value())
                     : "has no " + name);
    return static_cast<int64_t>(number);
  }

  const std::shared_ptr<const File>& file_of(const Element& run) {
    const fs::path path = metadata_.file_of(run);
    std::shared_ptr<const File>& file = opened_[path];
    if (file) return file;
    auto other = std::make_shared<File>(path);
    // Microscopes give the files of every acquisition the same names, so only the UUID tells them apart.
    const std::string_view uuid = trimmed(child(run, "UUID").child_value());
    if (const std::string_view tag = root_tag_of(other->description());
        tag.find("UUID=") != std::string_view::npos && tag.find(uuid) == std::string_view::npos) {
      fail(fmt::format(
          "has planes in {}, but by its UUID the file of that name is another one; it was renamed, or is "
          "from another image",
          path.filename().string()));
    }
    // Each of thousands of files may repeat the XML that lists them all.
    std::string().swap(other->pages.front().description);
    return file = std::move(other);
  }

  void require_pages(const File& file, int64_t pages) const {
    if (pages <= std::ssize(file.pages)) return;
    fail(fmt::format("needs {} in {}, which has {}", count_of(pages, "page"), file.path().filename().string(),
                     file.pages.size()));
  }

  void require_fit(const Element& pixels, const Page& page) const {
    const std::string type =
        lower_case(pixels.attribute("Type").as_string(pixels.attribute("PixelType").value()));
    const bool is_usual = page.problem.empty() && page.bits % 8 == 0 && page.type.parts == 1 &&
                          !type.empty() && page.type.number != Number::float16;
    const int64_t channels = count_in(pixels, "SizeC");
    if (count_in(pixels, "SizeY") != page.shape[kRows] || count_in(pixels, "SizeX") != page.shape[kColumns] ||
        (channels > 1 && channels % page.samples() != 0) ||
        (is_usual && type != ome_type(page.type.number))) {
      fail(fmt::format("has {} of {}x{} of {}, but its pages are {}", count_of(channels, "channel"),
                       count_in(pixels, "SizeY"), count_in(pixels, "SizeX"), type, page.describe()));
    }
  }

  // Angles, phases or tiles that are folded into z would be taken for slices.
  void require_true_slices(const Element& image) const {
    for (const Element& link : children(image, "AnnotationRef")) {
      const Element note = child(metadata_.root(), "StructuredAnnotations")
                               .find_child_by_attribute("ID", link.attribute("ID").value());
      if (note.find_node([](const Element& element) { return local_name(element) == "ModuloAlongZ"; }))
        fail("folds another dimension into z (ModuloAlongZ); save each of its parts as an image of its own");
    }
  }

  void read(const Element& image, Series& series) {
    const Element pixels = child(image, "Pixels");
    std::vector<Element> runs = children(pixels, "TiffData");
    if (runs.empty()) runs.emplace_back();
    const std::string order = pixels.attribute("DimensionOrder").value();
    if (!order.starts_with("XY") || !std::ranges::is_permutation(order, std::string_view("XYZCT")))
      fail(
          fmt::format("has DimensionOrder=\"{}\", which is not XY and then Z, C and T in some order", order));
    require_true_slices(image);
    const File& first_file = *file_of(runs.front());
    const int64_t first_page = count_in(runs.front(), "IFD", 0);
    require_pages(first_file, first_page + 1);
    const Page& page = first_file.pages[first_page];
    require_fit(pixels, page);

    const std::string outer{order[4], order[3], order[2]};
    Shape lengths;
    for (const char axis : outer) {
      const int64_t length = count_in(pixels, std::string("Size") + axis);
      lengths.push_back(axis == 'C' ? (length + page.samples() - 1) / page.samples() : length);
    }
    series.planes.resize(plane_count(file_, lengths, kOme));
    std::set<std::shared_ptr<const File>> files;
    for (const Element& run : runs) {
      files.insert(file_of(run));
      place(run, outer, lengths, series.planes);
    }
    require_all(series.planes, outer, lengths);

    Properties attributes;
    for (const pugi::xml_attribute& attribute : pixels.attributes())
      attributes[attribute.name()] = attribute.value();
    series.calibration = ome_calibration(attributes);
    series.files.assign(files.begin(), files.end());
    series.ome_order = order;
    const std::string letters = lower_case(outer);
    series.lay_out({{letters[0], lengths[0]}, {letters[1], lengths[1]}, {letters[2], lengths[2]}});
  }

  // A TiffData element gives consecutive planes to consecutive pages.
  void place(const Element& run, const std::string& outer, const Shape& lengths, std::vector<Plane>& planes) {
    const File& file = *file_of(run);
    int64_t first = 0;
    for (size_t d = 0; d < outer.size(); ++d) {
      const int64_t index = count_in(run, std::string("First") + outer[d], 0);
      if (index >= lengths[d])
        fail(fmt::format("has First{0}={1}, but only {2} along {0}", outer[d], index, lengths[d]));
      first = first * lengths[d] + index;
    }
    const int64_t page = count_in(run, "IFD", 0);
    const int64_t by_default = run.attribute("IFD") ? 1 : std::ssize(file.pages);
    const int64_t count = std::min(count_in(run, "PlaneCount", count_in(run, "NumPlanes", by_default)),
                                   std::ssize(planes) - first);
    require_pages(file, page + count);
    for (int64_t i = 0; i < count; ++i) planes[first + i] = {&file, &file.pages[page + i]};
  }

  void require_all(const std::vector<Plane>& planes, const std::string& outer, const Shape& lengths) const {
    const auto missing = std::ranges::find(planes, nullptr, &Plane::page);
    if (missing == planes.end()) return;
    const Shape place = BlockRange({Shape(3), lengths}, {1, 1, 1}).origin(missing - planes.begin());
    fail(fmt::format("has {}, but no page for {} of them, the first at {}={}, {}={}, {}={}",
                     count_of(planes.size(), "plane"), std::ranges::count(planes, nullptr, &Plane::page),
                     outer[0], place[0], outer[1], place[1], outer[2], place[2]));
  }

  const File& file_;
  Metadata metadata_;
  std::map<fs::path, std::shared_ptr<const File>> opened_;
};

// OME takes only the symbols of units.
Step in_ome_units(const Step& step) {
  constexpr std::array kSymbols{"m", "cm", "mm", "nm", "pm", "Å", "in"};
  return std::ranges::count(kSymbols, step.unit) > 0 ? step : Step{step.micrometres(), kMicrometre};
}

}  // namespace

bool is_ome(std::string_view description) {
  if (description.starts_with("\xef\xbb\xbf")) description.remove_prefix(3);  // a byte order mark
  return trimmed(description).starts_with('<') && !root_tag_of(description).empty();
}

std::vector<Series> ome_series(const std::shared_ptr<const File>& file) {
  return ImageReader(file).read_all();
}

std::vector<fs::path> ome_parts(const File& file) {
  const Metadata metadata(file);
  std::set<fs::path> parts{file.path()};
  for (const Element& image : metadata.images()) {
    for (const Element& run : children(child(image, "Pixels"), "TiffData"))
      parts.insert(metadata.file_of(run));
  }
  return {parts.begin(), parts.end()};
}

Calibration ome_calibration(const Properties& pixels) {
  const auto step = [&](const std::string& name, const char* usual_unit) {
    if (!pixels.contains(name)) return Step();
    return Step{std::abs(number_in(pixels.at(name)).value_or(0)),
                pixels.contains(name + "Unit") ? pixels.at(name + "Unit") : usual_unit};
  };
  return {step("PhysicalSizeZ", kMicrometre), step("PhysicalSizeY", kMicrometre),
          step("PhysicalSizeX", kMicrometre), step("TimeIncrement", "s")};
}

std::string ome_description(const std::string& order, const std::map<char, int64_t>& lengths, Number number,
                            const Calibration& calibration) {
  pugi::xml_document document;
  const auto add = [](Element parent, const char* name,
                      const std::vector<std::pair<std::string, std::string>>& attributes) {
    Element element = parent.append_child(name);
    for (const auto& [key, value] : attributes) element.append_attribute(key.c_str()) = value.c_str();
    return element;
  };
  std::vector<std::pair<std::string, std::string>> attributes{
      {"ID", "Pixels:0"}, {"DimensionOrder", order}, {"Type", ome_type(number)}};
  for (size_t i = 0; i < order.size(); ++i)
    attributes.emplace_back("Size" + order.substr(i, 1), std::to_string(lengths.at(lower_case(order)[i])));
  const auto add_step = [&](const std::string& name, const Step& step) {
    if (step.size <= 0) return;
    attributes.emplace_back(name, fmt::format("{}", step.size));
    attributes.emplace_back(name + "Unit", step.unit);
  };
  add_step("PhysicalSizeX", in_ome_units(calibration.x));
  add_step("PhysicalSizeY", in_ome_units(calibration.y));
  add_step("PhysicalSizeZ", in_ome_units(calibration.z));
  const Step& t = calibration.t;
  constexpr std::array kTimeSymbols{"ns", "µs", "ms", "s", "min", "h", "d"};
  add_step("TimeIncrement",
           std::ranges::count(kTimeSymbols, t.unit) > 0 ? t : Step{t.size * seconds_in(t.unit), "s"});

  const Element root = add(
      document, "OME",
      {{"xmlns", "http://www.openmicroscopy.org/Schemas/OME/2016-06"}, {"Creator", "anisogrid " AG_VERSION}});
  const Element pixels = add(add(root, "Image", {{"ID", "Image:0"}}), "Pixels", attributes);
  for (int64_t c = 0; c < lengths.at('c'); ++c)
    add(pixels, "Channel", {{"ID", fmt::format("Channel:0:{}", c)}, {"SamplesPerPixel", "1"}});
  add(pixels, "TiffData",
      {{"IFD", "0"}, {"PlaneCount", std::to_string(lengths.at('t') * lengths.at('c') * lengths.at('z'))}});
  std::ostringstream text;
  text << R"(<?xml version="1.0" encoding="UTF-8"?>)";
  document.save(text, "", pugi::format_raw | pugi::format_no_declaration);
  return text.str();
}

}  // namespace ag::storage::tiff

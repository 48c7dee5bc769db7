#include "data/axes.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"

namespace ag {
namespace {

constexpr char kUnknownAxis = '?';
constexpr char kHeight = 'h';  // y beside a width, as in images, and otherwise z
constexpr char kWidth = 'w';
constexpr char kMember = 'e';  // of an ensemble
constexpr const char* kUsualAxes = "czyx";
constexpr const char* kByDefault = "the default order";

// A name counts up to its first underscore or digit, or from its last underscore: eta_rho, lat2, ocean_time.
char letter_for(std::string name) {
  constexpr std::pair<char, std::string_view> kNames[] = {
      {'t', " t time times timestep step frame frames sample samples batch n "},
      {'c', " c ch channel channels band bands component components feature features rgb rgba "},
      {'z', " z zt nz depth deptht depthu depthv lev level levels plev altitude alt slice s "},
      {'y', " y yt ny lat latitude rlat nlat eta row rows south "},
      {'x', " x xt nx lon longitude rlon nlon xi column columns col west "},
      {kHeight, " h height "},
      {kWidth, " w width "}};
  name = lower_case(name);
  std::array words{name.substr(0, name.find_first_of("_ 0123456789")), name.substr(name.rfind('_') + 1)};
  // In n_channels, the n means "number of".
  if (words[0] == "n") std::swap(words[0], words[1]);
  for (const std::string& word : words) {
    for (const auto& [letter, names] : kNames) {
      if (names.find(" " + word + " ") != std::string_view::npos) return letter;
    }
  }
  return kUnknownAxis;
}

// "number" is ECMWF's name. With an affix it counts something else, as in number_of_lines.
bool names_members(const std::string& name) {
  static const std::set<std::string> names{"ens",     "nens",        "ensemble",     "ensembles",  "member",
                                           "members", "realization", "realizations", "realisation"};
  const std::string lower = lower_case(name);
  return lower == "number" || names.contains(lower.substr(0, lower.find_first_of("_ 0123456789"))) ||
         names.contains(lower.substr(lower.rfind('_') + 1));
}

// CF identifies a coordinate by these attributes, whatever its name.
char letter_by_cf(const storage::ArraySource& scale) {
  constexpr std::pair<char, std::string_view> kStandardNames[] = {
      {kMember, " realization "},
      {'t', " time forecast_reference_time forecast_period "},
      {'z', " air_pressure sea_water_pressure altitude depth height geopotential_height model_level_number "},
      {'y', " latitude grid_latitude projection_y_coordinate projection_y_angular_coordinate "},
      {'x', " longitude grid_longitude projection_x_coordinate projection_x_angular_coordinate "}};
  const std::string standard_name = " " + scale.text_attribute("standard_name") + " ";
  for (const auto& [letter, names] : kStandardNames) {
    if (names.find(standard_name) != std::string_view::npos) return letter;
  }
  const std::string units = scale.text_attribute("units");
  if (is_latitude_unit(units)) return 'y';
  if (is_longitude_unit(units)) return 'x';
  if (is_date_unit(units)) return 't';
  const std::string positive = lower_case(scale.text_attribute("positive"));
  return is_pressure_unit(units) || positive == "up" || positive == "down" ? 'z' : kUnknownAxis;
}

char letter_of_dimension(const storage::Dimension& dimension, AxisClues clues) {
  const storage::ArraySource* scale = dimension.scale.get();
  const std::string& label = dimension.label;
  const std::string& name = dimension.scale_name;
  const std::string axis = scale ? scale->text_attribute("axis") : "";
  const std::string units = scale ? scale->text_attribute("units") : "";
  std::string letters{letter_for(label), letter_for(axis), letter_for(name)};
  if (is_date_unit(units)) letters += 't';
  if (clues == AxisClues::all) {
    const char by_cf = scale ? letter_by_cf(*scale) : kUnknownAxis;
    if (by_cf == kMember || names_members(label) || names_members(name) || axis == "E") return kMember;
    // A name such as "x" or "n" may be arbitrary where the attributes are not.
    letters.insert(2, 1, by_cf);
    if (seconds_in(units) > 0) letters += 't';
    if (scale && names_members(scale->text_attribute("long_name"))) letters += kMember;
  }
  const size_t first = letters.find_first_not_of(kUnknownAxis);
  return first == std::string::npos ? kUnknownAxis : letters[first];
}

// The members of an ensemble are volumes of their own: samples beside several time steps, and else in the
// place of those. Whichever of the two has length 1 may stand anywhere.
void place_members(Axes& axes, const storage::Shape& shape) {
  std::string& letters = axes.letters;
  for (size_t d = 0; d < letters.size(); ++d) {
    if (letters[d] == kMember && shape[d] == 1) letters[d] = kUnknownAxis;
  }
  const size_t time = letters.find('t');
  if (std::ranges::count(letters, kMember) != 1 || (time != std::string::npos && shape[time] > 1))
    return static_cast<void>(std::ranges::replace(letters, kMember, 'n'));
  if (time != std::string::npos) letters[time] = kUnknownAxis;
  letters[letters.find(kMember)] = 't';
  axes.t_is_ensemble = true;
}

// Samples take the place of time steps, unless there are both.
void place_samples(std::string& letters, std::span<const std::string> names) {
  static const std::set<std::string> kSamples{"n",          "sample", "samples",    "batch",        "run",
                                              "runs",       "traj",   "trajectory", "trajectories", "sim",
                                              "simulation", "case"};
  for (size_t d = 0; d < letters.size(); ++d) {
    const bool has_other_time = std::ranges::count(letters, 't') > (letters[d] == 't' ? 1 : 0);
    const std::string name = lower_case(names[d]);
    if (has_other_time && kSamples.contains(name.substr(name.rfind('_') + 1))) letters[d] = 'n';
  }
}

[[noreturn]] void refuse_as_ambiguous(const storage::ArraySource& dataset, std::string_view reason) {
  refuse("{}: it is {}, and {}; set data.axes to its order", dataset.place(),
         storage::describe(dataset.shape()), reason);
}

// With kUnknownAxis for each dimension that the file does not name.
Axes named_axes(const storage::ArraySource& dataset, AxisClues clues) {
  const storage::AxisTags stated = dataset.axis_tags();
  Axes axes{"", stated.origin};
  std::vector<std::string> names;
  for (const storage::AxisTags::Tag& tag : stated.tags)
    axes.letters += letter_for(names.emplace_back(tag.name));
  if (axes.letters.empty()) {
    axes.source = "its dimensions' names";
    for (size_t d = 0; d < dataset.shape().size(); ++d) {
      const storage::Dimension dimension = dataset.dimension(d);
      axes.letters += letter_of_dimension(dimension, clues);
      names.push_back(dimension.label.empty() ? dimension.scale_name : dimension.label);
    }
  }
  if (clues == AxisClues::all) place_samples(axes.letters, names);
  place_members(axes, dataset.shape());
  std::ranges::replace(axes.letters, kHeight, axes.letters.find(kWidth) == std::string::npos ? 'z' : 'y');
  std::ranges::replace(axes.letters, kWidth, 'x');
  return axes;
}

std::optional<Axes> declared_axes(const storage::ArraySource& dataset, AxisClues clues) {
  Axes axes = named_axes(dataset, clues);
  if (axes.letters.find_first_not_of(kUnknownAxis) == std::string::npos) return {};
  const std::string declared = axes.letters;
  // Nameless dimensions take what is left of the usual order, from its end.
  std::string left = kUsualAxes;
  std::erase_if(left, [&](char letter) { return declared.find(letter) != std::string::npos; });
  for (size_t d = declared.size(); d-- > 0 && !left.empty();) {
    if (declared[d] != kUnknownAxis) continue;
    axes.letters[d] = left.back();
    left.pop_back();
  }
  if (axes.letters.find(kUnknownAxis) != std::string::npos ||
      std::set(axes.letters.begin(), axes.letters.end()).size() != declared.size()) {
    refuse_as_ambiguous(dataset, fmt::format("{} make the axes \"{}\"", axes.source, declared));
  }
  return axes;
}

// Labels and masks have no channel axis, a constant field has no t, and a mask may lack z too, so an order is
// shortened to fit them. `optional` has the letters that may go, the first first.
std::optional<Axes> fitted(Axes axes, const storage::ArraySource& dataset,
                           std::string_view optional = "ctnzy") {
  const size_t rank = dataset.shape().size();
  std::string& letters = axes.letters;
  for (const char letter : {'t', 'n'}) {
    if (letters.size() > rank && is_stated_constant(dataset, letter)) std::erase(letters, letter);
  }
  const size_t channels = letters.find('c');
  // A tensor has two indices of one length where a vector has one.
  if (channels != std::string::npos && letters.size() + 1 == rank && letters.find('n') != std::string::npos &&
      dataset.shape()[channels] == dataset.shape()[channels + 1]) {
    letters.insert(channels + 1, 1, kSecondIndex);
  }
  for (const char letter : optional) {
    if (letters.size() > rank) std::erase(letters, letter);
  }
  if (letters.size() + 1 == rank && channels == std::string::npos)
    letters.insert(std::min(letters.find_first_not_of("nt"), letters.size()), "c");
  return letters.size() == rank && rank > 0 ? std::optional(axes) : std::nullopt;
}

// Beside samples and time steps, a dataset may lack either or both, and have channels or not.
std::vector<Axes> ways_beside_samples(const Axes& order, const storage::ArraySource& dataset) {
  std::vector<Axes> ways;
  for (const char* optional : {"ctnzy", "cntzy", "tnczy", "ntczy"}) {
    const std::optional<Axes> way = fitted(order, dataset, optional);
    if (way && std::ranges::count(ways, way->letters, &Axes::letters) == 0) ways.push_back(*way);
  }
  return ways;
}

Axes fitted_or_refused(const std::string& given, const storage::ArraySource& dataset) {
  const std::optional<Axes> axes =
      fitted(given.empty() ? Axes{kUsualAxes, kByDefault} : Axes{given, "data.axes"}, dataset);
  if (!axes) {
    refuse("{}: it is {}, which does not fit the axes {}", dataset.place(),
           storage::describe(dataset.shape()),
           given.empty() ? "(c,) z, y, x; set data.axes" : fmt::format("\"{}\" (data.axes)", given));
  }
  return *axes;
}

}  // namespace

Axes input_axes(const storage::ArraySource& dataset, const std::string& given, int channels,
                AxisClues clues) {
  if (!given.empty()) return fitted_or_refused(given, dataset);
  if (const std::optional<Axes> declared = declared_axes(dataset, clues)) return *declared;
  const storage::Shape& shape = dataset.shape();
  if (const std::string objection = shape.size() == 4 ? dataset.objection_to_default_order() : "";
      !objection.empty()) {
    refuse_as_ambiguous(dataset, objection);
  }
  // A few channels may come first whatever follows.
  constexpr int kFewChannels = 4;
  if (shape.size() == 4 && shape[0] > kFewChannels && shape[0] != channels && 2 * shape[3] <= shape[0] &&
      shape[3] <= std::min(shape[1], shape[2])) {
    refuse_as_ambiguous(dataset, R"(its channels could come first ("czyx") or last ("zyxc"))");
  }
  return fitted_or_refused(given, dataset);
}

std::vector<Axes> companion_axes(const storage::ArraySource& dataset, const std::string& given,
                                 const Axes& input, AxisClues clues) {
  if (given.size() < dataset.shape().size()) {
    if (const std::optional<Axes> declared = declared_axes(dataset, clues)) return {*declared};
  }
  // Its own names tell which of the given axes it lacks: a mask may be t, y, x as well as z, y, x.
  if (const Axes named = named_axes(dataset, clues); !named.letters.empty()) {
    std::string shared = given;
    std::erase_if(shared, [&](char letter) { return named.letters.find(letter) == std::string::npos; });
    if (shared == named.letters) return {named};
  }
  const Axes order = given.empty() ? Axes{input.letters, "the input's order"} : Axes{given, "data.axes"};
  if (order.letters.find('n') != std::string::npos || given.find('t') != std::string::npos) {
    if (std::vector<Axes> ways = ways_beside_samples(order, dataset); !ways.empty()) return ways;
  }
  const std::optional<Axes> inherited = fitted(order, dataset);
  if (!given.empty() || !inherited) return {fitted_or_refused(given, dataset)};
  std::vector<Axes> ways{*inherited};
  if (const std::optional<Axes> usual = fitted({kUsualAxes, kByDefault}, dataset)) {
    ways.insert(input.source == kByDefault ? ways.begin() : ways.end(), *usual);
  }
  return ways;
}

bool is_stated_constant(const storage::ArraySource& dataset, char letter) {
  return dataset.numeric_attribute(letter == 't' ? "time_varying" : "sample_varying") == std::vector{0.0};
}

Axes preferring_time(Axes axes, const storage::ArraySource& dataset) {
  const size_t channels = axes.letters.find('c');
  if (channels != std::string::npos && dataset.shape()[channels] > 1 &&
      axes.letters.find('t') == std::string::npos && dataset.axis_tags().channels_may_be_time) {
    axes.letters[channels] = 't';
  }
  return axes;
}

bool names_channel_axis(const storage::ArraySource& dataset) {
  return named_axes(dataset, AxisClues::all).letters.find('c') != std::string::npos;
}

}  // namespace ag

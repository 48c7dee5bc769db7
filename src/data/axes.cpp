#include "data/axes.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "base/error.h"
#include "base/text.h"

namespace ag {
namespace {

constexpr char kUnknown = '?';
constexpr char kHeight = 'h';  // y beside a width, as in images, and otherwise z
constexpr char kWidth = 'w';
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
  return kUnknown;
}

char letter_of_dimension(const io::Dataset& dataset, size_t dimension) {
  const std::optional<io::Dataset> scale = dataset.scale(dimension);
  std::vector<std::string> clues{dataset.label(dimension)};
  if (scale) clues.insert(clues.end(), {scale->text_attribute("axis"), scale->name()});
  for (const std::string& clue : clues) {
    if (const char letter = letter_for(clue); letter != kUnknown) return letter;
  }
  return scale && scale->text_attribute("units").find(" since ") != std::string::npos ? 't' : kUnknown;
}

// Empty unless there is one for each dimension.
std::string letters_of_axistags(const io::Dataset& dataset) {
  const auto tags = nlohmann::json::parse(dataset.text_attribute("axistags"), nullptr, false);
  if (!tags.contains("axes") || !tags["axes"].is_array() || tags["axes"].size() != dataset.shape().size())
    return {};
  std::string letters;
  for (const nlohmann::json& tag : tags["axes"]) {
    letters += tag.contains("key") && tag["key"].is_string() ? letter_for(tag["key"]) : kUnknown;
  }
  return letters;
}

[[noreturn]] void refuse_as_ambiguous(const io::Dataset& dataset, std::string_view reason) {
  refuse("{}: it is {}, and {}; set data.axes to its order", dataset.place(), io::describe(dataset.shape()),
         reason);
}

// With kUnknown for each dimension that the file does not name.
Axes named_axes(const io::Dataset& dataset) {
  Axes axes{letters_of_axistags(dataset), "its axistags"};
  if (axes.letters.empty()) {
    axes.source = "its dimensions' names";
    for (size_t d = 0; d < dataset.shape().size(); ++d) axes.letters += letter_of_dimension(dataset, d);
  }
  std::ranges::replace(axes.letters, kHeight, axes.letters.find(kWidth) == std::string::npos ? 'z' : 'y');
  std::ranges::replace(axes.letters, kWidth, 'x');
  return axes;
}

std::optional<Axes> declared_axes(const io::Dataset& dataset) {
  Axes axes = named_axes(dataset);
  if (axes.letters.find_first_not_of(kUnknown) == std::string::npos) return {};
  const std::string declared = axes.letters;
  // Nameless dimensions take what is left of the usual order, from its end.
  std::string left = kUsualAxes;
  std::erase_if(left, [&](char letter) { return declared.find(letter) != std::string::npos; });
  for (size_t d = declared.size(); d-- > 0 && !left.empty();) {
    if (declared[d] != kUnknown) continue;
    axes.letters[d] = left.back();
    left.pop_back();
  }
  if (axes.letters.find(kUnknown) != std::string::npos ||
      std::set(axes.letters.begin(), axes.letters.end()).size() != declared.size()) {
    refuse_as_ambiguous(dataset, fmt::format("{} make the axes \"{}\"", axes.source, declared));
  }
  return axes;
}

// Labels and masks have no channel axis, a constant field has no t, and a mask may lack z too, so an order is
// shortened to fit them.
std::optional<Axes> fitted(Axes axes, const io::Dataset& dataset) {
  const size_t rank = dataset.shape().size();
  std::string& letters = axes.letters;
  for (const char optional : std::string_view("ctzy")) {
    if (letters.size() > rank) std::erase(letters, optional);
  }
  if (letters.size() + 1 == rank && letters.find('c') == std::string::npos) {
    letters.insert(letters.starts_with('t') ? 1 : 0, "c");
  }
  return letters.size() == rank && rank > 0 ? std::optional(axes) : std::nullopt;
}

Axes fitted_or_refused(const std::string& given, const io::Dataset& dataset) {
  const std::optional<Axes> axes =
      fitted(given.empty() ? Axes{kUsualAxes, kByDefault} : Axes{given, "data.axes"}, dataset);
  if (!axes) {
    refuse("{}: it is {}, which does not fit the axes {}", dataset.place(), io::describe(dataset.shape()),
           given.empty() ? "(c,) z, y, x; set data.axes" : fmt::format("\"{}\" (data.axes)", given));
  }
  return *axes;
}

}  // namespace

Axes input_axes(const io::Dataset& dataset, const std::string& given, int channels) {
  if (!given.empty()) return fitted_or_refused(given, dataset);
  if (const std::optional<Axes> declared = declared_axes(dataset)) return *declared;
  const io::Shape& shape = dataset.shape();
  if (shape.size() == 4 && !dataset.text_attribute("MATLAB_class").empty()) {
    refuse_as_ambiguous(
        dataset, R"(MATLAB stores axes in reverse: its (x, y, z, c) is "czyx", and (c, x, y, z) "zyxc")");
  }
  // A few channels may come first whatever follows.
  constexpr int kFewChannels = 4;
  if (shape.size() == 4 && shape[0] > kFewChannels && shape[0] != channels && 2 * shape[3] <= shape[0] &&
      shape[3] <= std::min(shape[1], shape[2])) {
    refuse_as_ambiguous(dataset, R"(its channels could come first ("czyx") or last ("zyxc"))");
  }
  return fitted_or_refused(given, dataset);
}

std::vector<Axes> companion_axes(const io::Dataset& dataset, const std::string& given, const Axes& input) {
  if (given.size() < dataset.shape().size()) {
    if (const std::optional<Axes> declared = declared_axes(dataset)) return {*declared};
  }
  // Its own names tell which of the given axes it lacks: a mask may be t, y, x as well as z, y, x.
  if (const Axes named = named_axes(dataset); !named.letters.empty()) {
    std::string shared = given;
    std::erase_if(shared, [&](char letter) { return named.letters.find(letter) == std::string::npos; });
    if (shared == named.letters) return {named};
  }
  const std::optional<Axes> inherited = fitted({input.letters, "the input's order"}, dataset);
  if (!given.empty() || !inherited) return {fitted_or_refused(given, dataset)};
  std::vector<Axes> ways{*inherited};
  if (const std::optional<Axes> usual = fitted({kUsualAxes, kByDefault}, dataset)) {
    ways.insert(input.source == kByDefault ? ways.begin() : ways.end(), *usual);
  }
  return ways;
}

std::string axistags_of(const std::string& letters) {
  nlohmann::json tags;
  for (const char letter : letters) {
    const int kind = letter == 'c' ? 1 : letter == 't' ? 8 : 2;
    tags["axes"].push_back(
        {{"key", std::string(1, letter)}, {"typeFlags", kind}, {"resolution", 0}, {"description", ""}});
  }
  return tags.dump();
}

}  // namespace ag

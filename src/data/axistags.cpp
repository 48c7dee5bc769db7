#include "data/axistags.h"

#include <nlohmann/json.hpp>

namespace ag {
namespace {

nlohmann::json json_attribute(const io::Dataset& dataset, const std::string& name) {
  return nlohmann::json::parse(dataset.text_attribute(name), nullptr, false);
}

std::string text_under(const nlohmann::json& object, const std::string& key) {
  return object.contains(key) && object[key].is_string() ? object[key].get<std::string>() : "";
}

}  // namespace

std::vector<AxisTag> read_axistags(const io::Dataset& dataset) {
  const nlohmann::json stored = json_attribute(dataset, "axistags");
  if (!stored.contains("axes") || !stored["axes"].is_array() ||
      stored["axes"].size() != dataset.shape().size())
    return {};
  const nlohmann::json units = json_attribute(dataset, "axis_units");
  std::vector<AxisTag> tags;
  for (const nlohmann::json& axis : stored["axes"]) {
    AxisTag& tag = tags.emplace_back(AxisTag{.key = text_under(axis, "key")});
    if (axis.contains("resolution") && axis["resolution"].is_number()) tag.resolution = axis["resolution"];
    tag.unit = text_under(units, tag.key);
  }
  return tags;
}

std::vector<std::pair<std::string, std::string>> axistag_attributes(const std::string& letters,
                                                                    const std::optional<Spacing>& spacing) {
  nlohmann::json tags;
  nlohmann::json units;
  for (const char letter : letters) {
    const std::string key(1, letter);
    const size_t axis = std::string_view("zyx").find(letter);
    const bool has_size = spacing && axis != std::string_view::npos;
    const int kind = letter == 'c' ? 1 : letter == 't' ? 8 : 2;
    tags["axes"].push_back({{"key", key},
                            {"typeFlags", kind},
                            {"resolution", has_size ? (*spacing)[axis] : 0},
                            {"description", ""}});
    units[key] = has_size ? "um" : "";
  }
  if (!spacing) return {{"axistags", tags.dump()}};
  return {{"axistags", tags.dump()}, {"axis_units", units.dump()}};
}

}  // namespace ag

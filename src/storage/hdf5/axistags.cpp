#include "storage/hdf5/axistags.h"

#include <nlohmann/json.hpp>

namespace ag::storage::hdf5 {
namespace {

nlohmann::json json_attribute(const Dataset& dataset, const std::string& name) {
  return nlohmann::json::parse(dataset.text_attribute(name), nullptr, false);
}

std::string text_under(const nlohmann::json& object, const std::string& key) {
  return object.contains(key) && object[key].is_string() ? object[key].get<std::string>() : "";
}

}  // namespace

AxisTags read_axistags(const Dataset& dataset) {
  const nlohmann::json stored = json_attribute(dataset, "axistags");
  if (!stored.contains("axes") || !stored["axes"].is_array() ||
      stored["axes"].size() != dataset.shape().size())
    return {};
  const nlohmann::json units = json_attribute(dataset, "axis_units");
  AxisTags axes{.origin = "its axistags"};
  for (const nlohmann::json& axis : stored["axes"]) {
    AxisTags::Tag& tag = axes.tags.emplace_back(AxisTags::Tag{.name = text_under(axis, "key")});
    if (axis.contains("resolution") && axis["resolution"].is_number()) tag.step = axis["resolution"];
    tag.unit = text_under(units, tag.name);
  }
  return axes;
}

std::vector<std::pair<std::string, std::string>> axistag_attributes(
    const std::string& letters, const std::optional<std::array<double, 3>>& spacing) {
  nlohmann::json tags;
  nlohmann::json units;
  for (const char letter : letters) {
    const std::string key(1, letter);
    const size_t axis = std::string_view("zyx").find(letter);
    const bool has_size = spacing && axis != std::string_view::npos;
    const int kind = letter == 'c' ? 1 : letter == 't' ? 8 : axis == std::string_view::npos ? 64 : 2;
    tags["axes"].push_back({{"key", key},
                            {"typeFlags", kind},
                            {"resolution", has_size ? (*spacing)[axis] : 0},
                            {"description", ""}});
    units[key] = has_size ? "um" : "";
  }
  if (!spacing) return {{"axistags", tags.dump()}};
  return {{"axistags", tags.dump()}, {"axis_units", units.dump()}};
}

}  // namespace ag::storage::hdf5

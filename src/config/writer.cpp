#include "config/writer.h"

#include <fmt/ranges.h>
#include <toml++/toml.h>

#include <sstream>

#include "config/names.h"
#include "config/schema.h"

namespace ag {
namespace {

namespace fs = std::filesystem;

// An empty result leaves the key out.
struct Encoder {
  fs::path folder;

  std::string operator()(bool value) const { return value ? "true" : "false"; }
  std::string operator()(int value) const { return std::to_string(value); }
  std::string operator()(int64_t value) const { return std::to_string(value); }

  std::string operator()(double value) const {
    const std::string text = fmt::format("{}", value);
    return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
  }

  std::string operator()(const std::string& value) const {
    if (value.empty()) return {};
    std::ostringstream text;
    text << toml::toml_formatter(toml::value(value), toml::format_flags::allow_unicode_strings);
    return text.str();
  }

  // Only folders are resolved: a file that is a link keeps its own name, which {stem} stands for.
  std::string operator()(const PathSpec& spec) const {
    const fs::path path = fs::absolute(spec.path());
    return (*this)((fs::relative(path.parent_path(), folder) / path.filename()).lexically_normal().string());
  }

  std::string operator()(const Extent& patch) const {
    return patch == kWholeVolume ? "\"whole\"" : list(patch);
  }

  std::string operator()(const ClassWeights& weights) const {
    return weights.balanced ? "\"balanced\"" : (*this)(weights.values);
  }

  template <class Enum>
  requires std::is_enum_v<Enum> std::string operator()(Enum value) const { return (*this)(name_of(value)); }

  template <class T>
  std::string operator()(const std::optional<T>& value) const {
    return value ? (*this)(*value) : std::string();
  }

  template <class T>
  std::string operator()(const std::array<T, 3>& values) const {
    return list(values);
  }

  template <class T>
  std::string operator()(const std::vector<T>& values) const {
    // No widths and no augmentation are choices. Other empty lists mean that nothing was given.
    return values.empty() && !std::is_same_v<T, int> && !std::is_same_v<T, Augment> ? std::string()
                                                                                    : list(values);
  }

  template <class Range>
  std::string list(const Range& values) const {
    std::vector<std::string> items;
    items.reserve(values.size());
    for (const auto& value : values) items.push_back((*this)(value));
    const std::string line = fmt::format("[{}]", fmt::join(items, ", "));
    return line.size() <= 90 ? line : fmt::format("[\n  {},\n]", fmt::join(items, ",\n  "));
  }
};

}  // namespace

std::vector<std::pair<std::string, std::string>> config_values(const Config& config, const fs::path& folder) {
  const Encoder encode{fs::absolute(folder)};
  std::vector<std::pair<std::string, std::string>> values;
  for_each_key(config, [&](const char* key, const auto& value, const Bounds& /*bounds*/) {
    values.emplace_back(key, encode(value));
  });
  return values;
}

std::string format_config(const Config& config, const fs::path& folder) {
  std::string text;
  std::string section;
  for (const auto& [key, value] : config_values(config, folder)) {
    if (value.empty()) continue;
    const size_t dot = key.find('.');
    if (key.substr(0, dot) != section) {
      section = key.substr(0, dot);
      text += fmt::format("{}[{}]\n", text.empty() ? "" : "\n", section);
    }
    text += fmt::format("{} = {}\n", key.substr(dot + 1), value);
  }
  return text;
}

}  // namespace ag

#include "config/writer.h"

#include <fmt/ranges.h>

#include "base/text.h"
#include "config/names.h"
#include "config/quoting.h"
#include "config/schema.h"

namespace ag {
namespace {

namespace fs = std::filesystem;

bool is_pattern(const PathSpec& spec) {
  std::error_code ignored;
  return spec.text.find_first_of(kGlobLetters) != std::string::npos && !fs::exists(spec.path(), ignored);
}

// Only folders are resolved: a file that is a link keeps its own name, which {stem} stands for.
std::string path_from(const fs::path& folder, const fs::path& file) {
  const fs::path path = fs::absolute(file);
  return (fs::relative(path.parent_path(), folder) / path.filename()).lexically_normal();
}

// The way to where the pattern starts may have brackets in its names, which must not become a pattern too.
std::string pattern_from(const fs::path& folder, const PathSpec& spec) {
  const size_t start = spec.text.rfind('/', spec.text.find_first_of(kGlobLetters)) + 1;
  const std::string way = escape_for_glob(
      fs::relative(fs::absolute(spec.base / spec.text.substr(0, start) / "."), folder).string());
  return (way == "." ? "" : way + "/") + spec.text.substr(start);
}

// An empty result leaves the key out.
struct Encoder {
  fs::path folder;

  std::string operator()(bool value) const { return value ? "true" : "false"; }
  std::string operator()(int value) const { return std::to_string(value); }
  std::string operator()(int64_t value) const { return std::to_string(value); }

  std::string operator()(double value) const { return toml_float(value); }
  std::string operator()(const std::string& value) const { return value.empty() ? "" : toml_string(value); }

  std::string operator()(const PathSpec& spec) const {
    if (spec.is_in_memory()) return toml_string(spec.text);
    const std::string text = is_pattern(spec) ? pattern_from(folder, spec) : path_from(folder, spec.path());
    return toml_string(text.starts_with("~/") ? "./" + text : text);
  }

  std::string operator()(const Extent& patch) const {
    return patch == kWholeVolume ? "\"whole\"" : list(patch);
  }

  std::string operator()(const Spacing& spacing) const {
    return spacing == kNativeSpacing ? "\"native\"" : list(spacing);
  }

  std::string operator()(const ClassWeights& weights) const {
    return weights.balanced ? "\"balanced\"" : (*this)(weights.values);
  }

  std::string operator()(const CleanUp& rule) const {
    if (!rule.drops_any()) return rule.automatic ? "\"auto\"" : "\"none\"";
    std::vector<std::string> items;
    if (rule.foreground > 0) items.push_back("foreground = " + toml_float(rule.foreground));
    for (const auto& [label, share] : rule.classes)
      items.push_back(fmt::format("{} = {}", label, toml_float(share)));
    if (rule.other_classes > 0) items.push_back("classes = " + toml_float(rule.other_classes));
    return table(items);
  }

  std::string operator()(const std::map<int64_t, std::string>& names) const {
    std::vector<std::string> items;
    items.reserve(names.size());
    for (const auto& [label, name] : names) items.push_back(fmt::format("{} = {}", label, toml_string(name)));
    return table(items);
  }

  std::string operator()(const std::vector<ClassRegion>& regions) const {
    std::vector<std::string> items;
    items.reserve(regions.size());
    for (const auto& [name, labels] : regions)
      items.push_back(fmt::format("{} = [{}]", toml_string(name), fmt::join(labels, ", ")));
    return table(items);
  }

  static std::string table(const std::vector<std::string>& items) {
    return items.empty() ? "" : fmt::format("{{ {} }}", fmt::join(items, ", "));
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
    // No widths, no augmentation and no clock are choices. Other empty lists mean that nothing was given.
    constexpr bool kMayBeNone =
        std::is_same_v<T, int> || std::is_same_v<T, Augment> || std::is_same_v<T, Clock>;
    return values.empty() && !kMayBeNone ? std::string() : list(values);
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

std::string as_comment(std::string_view lines) {
  std::string text = "# ";
  for (const char letter : lines) text += letter == '\n' ? "\n# " : std::string(1, letter);
  return text + '\n';
}

}  // namespace

std::string toml_float(double value) {
  const std::string text = fmt::format("{}", value);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

std::vector<ConfigLine> lines_of(const Config& config, const fs::path& folder) {
  const Encoder encode{fs::absolute(folder)};
  std::vector<ConfigLine> lines;
  for_each_key(config, [&](const char* key, const auto& value, const Bounds& /*bounds*/) {
    lines.push_back({key, encode(value)});
  });
  return lines;
}

std::string format_lines(std::span<const ConfigLine> lines) {
  std::string text;
  std::string section;
  for (const ConfigLine& line : lines) {
    if (line.value.empty()) continue;
    const size_t dot = line.key.find('.');
    const bool opens_section = line.key.substr(0, dot) != section;
    section = line.key.substr(0, dot);
    if (opens_section) text += fmt::format("{}[{}]\n", text.empty() ? "" : "\n", section);
    if (!line.comment.empty()) text += (opens_section ? "" : "\n") + as_comment(line.comment);
    const std::string assignment = fmt::format("{} = {}", line.key.substr(dot + 1), line.value);
    text += line.is_suggestion ? as_comment(assignment) : assignment + "\n";
  }
  return text;
}

std::string format_request(const ConfigRequest& request, const fs::path& folder) {
  std::vector<ConfigLine> lines = lines_of(request.config, folder);
  std::erase_if(lines, [&](const ConfigLine& line) { return request.leaves_open(line.key); });
  return format_lines(lines);
}

std::string format_config(const Config& config, const fs::path& folder) {
  return format_lines(lines_of(config, folder));
}

}  // namespace ag

#include "data/groups.h"

#include <cstring>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "data/case_files.h"

namespace ag {

bool is_group_pattern(const storage::Container& file, const std::string& spec) {
  return std::ranges::count(spec, '*') == 1 && file_pattern_of(spec).empty() && !file.has(spec);
}

std::string in_group(std::string pattern, const std::string& group) {
  return pattern.replace(pattern.find('*'), 1, group);
}

std::vector<std::string> groups_in(const storage::Container& file, const DataConfig& data, bool with_target) {
  std::vector<std::string> specs = file.names_for("data.input", data.input);
  if (with_target) std::ranges::copy(data.target, std::back_inserter(specs));
  std::erase_if(specs, [&](const std::string& spec) { return !is_group_pattern(file, spec); });
  if (specs.empty()) return {};
  const std::vector<std::string> names = file.names();
  // A sample that lacks one of its datasets is listed too, so that opening that one fails.
  std::set<std::string> found;
  for (const std::string& spec : specs) {
    const std::string pattern = in_group(spec.substr(spec.starts_with('/') ? 1 : 0), std::string(kCasePlace));
    for (const std::string& name : names) {
      if (const std::optional<std::string> group = case_that_makes(pattern, name)) found.insert(*group);
    }
    if (found.empty()) {
      refuse("{}: no dataset matches \"{}\"; the file has {}", file.path().string(), spec,
             names.empty() ? "none" : list_some(names));
    }
  }
  std::vector<std::string> groups(found.begin(), found.end());
  std::ranges::sort(groups, [](const std::string& a, const std::string& b) {
    return strverscmp(a.c_str(), b.c_str()) < 0;
  });
  return groups;
}

}  // namespace ag

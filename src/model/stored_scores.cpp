#include "model/stored_scores.h"

#include <algorithm>
#include <sstream>

#include "base/error.h"

namespace ag {

std::string format_scores(std::span<const StoredScore> scores) {
  std::string text = "group,part,key,value\n";
  for (const auto& [group, part, key, value] : scores)
    text += fmt::format("{},{},{},{}\n", group, part, key, value);
  return text;
}

std::vector<StoredScore> parse_scores(const std::string& text, const std::string& place) {
  std::string rows = text.substr(text.find('\n') + 1);
  std::ranges::replace(rows, ',', ' ');
  std::istringstream words(rows);
  words.imbue(std::locale::classic());
  std::vector<StoredScore> scores;
  for (StoredScore score; words >> score.group; scores.push_back(score)) {
    if (!(words >> score.part >> score.key >> score.value)) refuse("{}: it is no table of scores", place);
  }
  return scores;
}

}  // namespace ag

// How a model's weights scored on the validation data, as its file keeps that.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace ag {

struct StoredScore {
  std::string group;  // "overall", "classes", "regions" or "channels"
  int64_t part = 0;   // a label, or the number of a region or channel
  std::string key;    // as in JSON: "dice"
  double value = 0;
};

// As CSV. The values must be finite.
std::string format_scores(std::span<const StoredScore> scores);

// `place` names the text in a message.
std::vector<StoredScore> parse_scores(const std::string& text, const std::string& place);

}  // namespace ag

#include "config/reader.h"

#include <cstring>
#include <fstream>

#include "base/error.h"
#include "config/decoder.h"
#include "config/defaults.h"
#include "config/rules.h"

namespace ag {

Config parse_config(std::string_view text, const std::filesystem::path& file,
                    std::span<const std::string> overrides, ConfigUse use) {
  const Document document(text, file, overrides);
  const auto read_over = [&](Config config) {
    for_each_key(config, [&](const std::string& key, auto& value, const Bounds& bounds) {
      if (const Document::Entry* entry = document.find(key)) {
        Decoder(document, key, bounds).read(*entry->value, value);
      }
    });
    return config;
  };
  // The first reading tells which defaults apply.
  Config config = read_over(defaults_for(read_over({}), document));
  apply_rules(config, document, use);
  return config;
}

Config read_config(const std::filesystem::path& file, std::span<const std::string> overrides, ConfigUse use) {
  std::error_code error;
  const uintmax_t bytes = std::filesystem::file_size(file, error);
  if (error) refuse("cannot read the config {}: {}", file.string(), error.message());
  if (bytes > kLargestConfigBytes) {
    refuse("{} is no config: it is over {}", file.string(), describe_bytes(kLargestConfigBytes));
  }
  std::ifstream stream(file);
  if (!stream) refuse("cannot read the config {}: {}", file.string(), std::strerror(errno));
  return parse_config(std::string(std::istreambuf_iterator<char>(stream), {}), file, overrides, use);
}

}  // namespace ag

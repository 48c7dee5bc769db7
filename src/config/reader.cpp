#include "config/reader.h"

#include "config/defaults.h"
#include "config/rules.h"
#include "config/writer.h"

namespace ag {
namespace {

// An override of a trained model's key also sets aside the keys that went with the stored value.
void drop_outdated_keys(Config& config, const Document& document) {
  const auto is_overridden = [&](const char* key) {
    return document.find(key) && document.find(key)->overridden;
  };
  if (is_overridden("data.target") && !is_overridden("data.validation_target"))
    config.data.validation_target.clear();
  if (is_overridden("data.background") && !config.data.numbers_objects() &&
      !is_overridden("predict.clean_up"))
    config.clean_up.reset();
  if (is_overridden("data.target_transform") && !config.data.finds_objects()) {
    config.data.rim.reset();
    if (!is_overridden("predict.smallest_object")) config.smallest_object.reset();
  }
}

}  // namespace

ConfigRequest parse_request(std::string_view text, const std::filesystem::path& file,
                            std::span<const std::string> overrides, ConfigUse use, const Log& log) {
  const Document document(text, file, overrides);
  if (document.has_sweep())
    log.note(
        "[sweep] is left out: this uses the config's own values, and `anisogrid sweep` tries the others");
  Config config = decode_config(document);
  if (use == ConfigUse::apply) drop_outdated_keys(config, document);
  apply_rules(config, document, use);
  return {config, document.keys()};
}

Config parse_config(std::string_view text, const std::filesystem::path& file,
                    std::span<const std::string> overrides, ConfigUse use, const Log& log) {
  return parse_request(text, file, overrides, use, log).config;
}

ConfigRequest read_request(const std::filesystem::path& file, std::span<const std::string> overrides,
                           ConfigUse use, const Log& log) {
  return parse_request(read_config_text(file), file, overrides, use, log);
}

ConfigRequest parse_overrides(std::span<const std::string> overrides) {
  const Document document("", {}, overrides);
  ConfigRequest request{decode_config(document), document.keys()};
  check_dataset_keys(request.config.data, document);
  return request;
}

void require_consistent(const Config& config) {
  parse_config(format_config(config, "."), "the config with its inherited and planned keys", {},
               ConfigUse::apply);
}

}  // namespace ag

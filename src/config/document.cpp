#include "config/document.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "config/schema.h"

namespace ag {
namespace {

const std::vector<std::string>& known_keys() {
  static const std::vector<std::string> keys = [] {
    std::vector<std::string> names;
    const Config config;
    for_each_key(config, [&](const char* key, const auto& /*value*/, const Bounds& /*bounds*/) {
      names.emplace_back(key);
    });
    return names;
  }();
  return keys;
}

// A key in the wrong section is a likelier slip than a misspelt one.
std::string suggestion_for(const std::string& key) {
  const std::string name = "." + key.substr(key.rfind('.') + 1);
  const auto moved =
      std::ranges::find_if(known_keys(), [&](const std::string& known) { return known.ends_with(name); });
  return moved != known_keys().end() ? *moved : nearest_name(key, known_keys());
}

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  return text.substr(0, text.find_last_not_of(' ') + 1);
}

}  // namespace

Document::Document(std::string_view text, const std::filesystem::path& file,
                   std::span<const std::string> overrides)
    : file_(file) {
  try {
    table_ = toml::parse(text);
  } catch (const toml::parse_error& error) {
    refuse("{}:{}: not valid TOML: {}", file.string(), error.source().begin.line, error.description());
  }
  const auto entry_for = [&](const toml::node& node) {
    return Entry{&node, fmt::format("{}:{}", file.string(), node.source().begin.line), file.parent_path(),
                 false};
  };
  for (const auto& [section, contents] : table_) {
    if (const toml::table* keys = contents.as_table()) {
      for (const auto& [name, value] : *keys) {
        add(fmt::format("{}.{}", section.str(), name.str()), entry_for(value));
      }
    } else {
      add(std::string(section.str()), entry_for(contents));
    }
  }
  for (const std::string& word : overrides) add_override(word);
}

void Document::add(const std::string& key, Entry entry) {
  if (std::ranges::find(known_keys(), key) == known_keys().end()) {
    refuse("{}: unknown key {}; the nearest valid key is {}", entry.place, key, suggestion_for(key));
  }
  entries_.insert_or_assign(key, std::move(entry));
}

void Document::add_override(const std::string& word) {
  const size_t equals = word.find('=');
  if (equals == std::string::npos) refuse("--set {}: expected key=value, such as train.steps=500", word);
  const std::string value(trimmed(std::string_view(word).substr(equals + 1)));
  // The shell eats quotes, so what is not a TOML value is a string. A comment would cut a file name short.
  const bool may_be_toml = value.find('#') == std::string::npos || value.find_first_of("\"'[") == 0;
  try {
    override_values_.push_back(*toml::parse("value = " + (may_be_toml ? value : "?")).get("value"));
  } catch (const toml::parse_error&) {
    override_values_.push_back(value);
  }
  add(std::string(trimmed(std::string_view(word).substr(0, equals))),
      {&override_values_.back(), "--set", {}, true});
}

const Document::Entry* Document::find(const std::string& key) const {
  const auto found = entries_.find(key);
  return found == entries_.end() ? nullptr : &found->second;
}

void Document::blame(const std::string& key, std::string_view problem) const {
  const Entry* entry = find(key);
  refuse("{}: {} {}", entry ? entry->place : file_.string(), key, problem);
}

}  // namespace ag

#include "config/document.h"

#include <algorithm>
#include <cstring>
#include <fstream>

#include "base/error.h"
#include "base/text.h"
#include "config/nesting.h"
#include "config/schema.h"

namespace ag {
namespace {

bool is_in_sweep(const std::string& key) { return key.starts_with("sweep."); }

std::vector<std::string> list_keys(bool of_sweep) {
  std::vector<std::string> keys;
  const auto add_after = [&](const char* prefix) {
    return [&keys, prefix](const std::string& key, const auto& /*value*/, const Bounds& /*bounds*/) {
      keys.push_back(prefix + key);
    };
  };
  const SweepConfig sweep;
  const Config config;
  if (of_sweep) for_each_sweep_key(sweep, add_after(""));
  for_each_key(config, add_after(of_sweep ? "sweep." : ""));
  return keys;
}

// Those under [sweep], or those outside it.
const std::vector<std::string>& keys_like(const std::string& key) {
  static const std::vector<std::string> plain = list_keys(false);
  static const std::vector<std::string> swept = list_keys(true);
  return is_in_sweep(key) ? swept : plain;
}

bool is_known(const std::string& key) { return std::ranges::count(keys_like(key), key) > 0; }

// A key in the wrong section is a likelier slip than a misspelt one.
std::string suggestion_for(const std::string& key) {
  if (is_known(key + "s")) return key + "s";
  const std::vector<std::string>& keys = keys_like(key);
  const std::string name = "." + key.substr(key.rfind('.') + 1);
  const auto moved =
      std::ranges::find_if(keys, [&](const std::string& known) { return known.ends_with(name); });
  return moved != keys.end() ? *moved : nearest_name(key, keys);
}

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  return text.substr(0, text.find_last_not_of(' ') + 1);
}

// A table with the one key "value". The shell eats quotes, so what is not one TOML value is a string.
toml::table parse_value(const std::string& text) {
  toml::table as_string{{"value", text}};
  // A comment would cut a file name short.
  const bool has_comment = text.find('#') != std::string::npos && text.find_first_of("\"'[") != 0;
  if (has_comment || find_excess(text)) return as_string;
  try {
    toml::table parsed = toml::parse("value = " + text);
    return parsed.size() == 1 ? parsed : as_string;
  } catch (const toml::parse_error&) {
    return as_string;
  }
}

}  // namespace

std::string read_config_text(const std::filesystem::path& file) {
  std::error_code error;
  const uintmax_t bytes = std::filesystem::file_size(file, error);
  if (error) refuse("cannot read the config {}: {}", file.string(), error.message());
  if (std::string start(4, '\0'); std::ifstream(file).read(start.data(), 4) && start == "\x89HDF")
    refuse("{} is an HDF5 file, not a config; `anisogrid init` writes a config for such files",
           file.string());
  if (bytes > kLargestConfigBytes) {
    refuse("{} is no config: it is over {}", file.string(), describe_bytes(kLargestConfigBytes));
  }
  std::ifstream stream(file);
  if (!stream) refuse("cannot read the config {}: {}", file.string(), std::strerror(errno));
  return {std::istreambuf_iterator<char>(stream), {}};
}

Document::Document(std::string_view text, const std::filesystem::path& file,
                   std::span<const std::string> overrides)
    : file_(file) {
  if (const std::optional<Excess> excess = find_excess(text))
    refuse("{}:{}: {}", file.string(), excess->line, excess->problem);
  try {
    table_ = std::make_shared<const toml::table>(toml::parse(text));
  } catch (const toml::parse_error& error) {
    refuse("{}:{}: not valid TOML: {}", file.string(), error.source().begin.line, error.description());
  }
  for (const auto& [section, contents] : *table_) add_from_file(std::string(section.str()), contents);
  for (const std::string& word : overrides) add_override(word);
}

void Document::add_from_file(const std::string& key, const toml::node& node) {
  const auto is_inside = [&](const std::string& known) { return known.starts_with(key + "."); };
  const bool is_section =
      key.find('.') == std::string::npos || std::ranges::any_of(keys_like(key), is_inside);
  if (is_section && node.is_table()) {
    for (const auto& [name, value] : *node.as_table())
      add_from_file(fmt::format("{}.{}", key, name.str()), value);
    return;
  }
  if (find(key)) blame(key, "is given twice");
  add(key,
      {&node, fmt::format("{}:{}", file_.string(), node.source().begin.line), file_.parent_path(), false});
}

void Document::add(const std::string& key, const Entry& entry) {
  if (!is_known(key))
    refuse("{}: unknown key {:.100}; the nearest valid key is {}", entry.place, key, suggestion_for(key));
  set(key, entry);
}

void Document::add_override(const std::string& word) {
  const size_t equals = word.find('=');
  if (equals == std::string::npos)
    refuse("`overrides` {}: expected key=value, such as train.steps=500", word);
  const std::string value(trimmed(std::string_view(word).substr(equals + 1)));
  override_values_->push_back(*parse_value(value).get("value"));
  add(std::string(trimmed(std::string_view(word).substr(0, equals))),
      {&override_values_->back(), "`overrides`", {}, true});
}

const Document::Entry* Document::find(const std::string& key) const {
  const auto found = entries_.find(key);
  return found == entries_.end() ? nullptr : &found->second;
}

std::set<std::string> Document::keys() const {
  std::set<std::string> all;
  for (const auto& [key, entry] : entries_) all.insert(key);
  return all;
}

bool Document::has_sweep() const {
  return std::ranges::any_of(entries_, [](const auto& entry) { return is_in_sweep(entry.first); });
}

std::string Document::complaint(const std::string& key, std::string_view problem) const {
  const Entry* entry = find(key);
  return fmt::format("{}: {} {}", entry ? entry->place : file_.string(), key, problem);
}

void Document::blame(const std::string& key, std::string_view problem) const {
  throw InputError(complaint(key, problem));
}

}  // namespace ag

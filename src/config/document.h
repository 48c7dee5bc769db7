// A config's keys as they were given, in the file or by --set, each with the place to blame.
#pragma once

#include <toml++/toml.h>

#include <filesystem>
#include <map>
#include <memory>
#include <set>
#include <span>
#include <string>

namespace ag {

// Refuses a file that cannot be read, or is too large to be a config.
std::string read_config_text(const std::filesystem::path& file);

// Copies share the parsed values. A swept key is "sweep." and its usual name.
class Document {
 public:
  struct Entry {
    const toml::node* value;
    std::string place;           // "file:line" or "`overrides`"
    std::filesystem::path base;  // of relative paths
    bool overridden;
  };

  // Refuses bad TOML and unknown keys.
  Document(std::string_view text, const std::filesystem::path& file, std::span<const std::string> overrides);

  const Entry* find(const std::string& key) const;
  const std::map<std::string, Entry>& entries() const { return entries_; }
  std::set<std::string> keys() const;
  bool has_sweep() const;

  // The entry's value must outlive its use.
  void set(const std::string& key, const Entry& entry) { entries_.insert_or_assign(key, entry); }
  bool erase(const std::string& key) { return entries_.erase(key) > 0; }

  // "place: key problem", and a refusal with that.
  std::string complaint(const std::string& key, std::string_view problem) const;
  [[noreturn]] void blame(const std::string& key, std::string_view problem) const;

 private:
  void add(const std::string& key, const Entry& entry);
  void add_from_file(const std::string& key, const toml::node& node);
  void add_override(const std::string& word);

  std::filesystem::path file_;
  std::shared_ptr<const toml::table> table_;
  std::shared_ptr<toml::array> override_values_ = std::make_shared<toml::array>();
  std::map<std::string, Entry> entries_;
};

}  // namespace ag

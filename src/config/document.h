// A config's keys as they were given, in the file or by --set, each with the place to blame.
#pragma once

#include <toml++/toml.h>

#include <filesystem>
#include <map>
#include <span>
#include <string>

namespace ag {

class Document {
 public:
  struct Entry {
    const toml::node* value;
    std::string place;           // "file:line" or "--set"
    std::filesystem::path base;  // of relative paths
    bool overridden;
  };

  // Refuses bad TOML and unknown keys.
  Document(std::string_view text, const std::filesystem::path& file, std::span<const std::string> overrides);

  const Entry* find(const std::string& key) const;
  const std::map<std::string, Entry>& entries() const { return entries_; }

  // Refuses with "place: key problem".
  [[noreturn]] void blame(const std::string& key, std::string_view problem) const;

 private:
  void add(const std::string& key, Entry entry);
  void add_override(const std::string& word);

  std::filesystem::path file_;
  toml::table table_;
  toml::array override_values_;
  std::map<std::string, Entry> entries_;
};

}  // namespace ag

// TOML values to the types of Config's fields.
#pragma once

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <sstream>

#include "base/text.h"
#include "config/document.h"
#include "config/names.h"
#include "config/quoting.h"
#include "config/schema.h"

namespace ag {

class Decoder {
 public:
  Decoder(const Document& document, std::string key, const Bounds& bounds)
      : document_(document), key_(std::move(key)), bounds_(bounds) {}

  void read(const toml::node& node, bool& value) const {
    if (!node.is_boolean()) expected("true or false", node);
    value = node.ref<bool>();
  }

  void read(const toml::node& node, double& value) const {
    if (!node.is_number()) expected("a number", node);
    value = node.is_integer() ? static_cast<double>(node.ref<int64_t>()) : node.ref<double>();
    if (!(std::abs(value) <= std::numeric_limits<float>::max())) expected("a finite number", node);
    if (bounds_.excludes_low ? value <= bounds_.low : value < bounds_.low) {
      expected(fmt::format("{} {}", bounds_.excludes_low ? "over" : "at least", bounds_.low), node);
    }
    if (bounds_.excludes_high ? value >= bounds_.high : value > bounds_.high) {
      expected(fmt::format("{} {}", bounds_.excludes_high ? "under" : "at most", bounds_.high), node);
    }
  }

  // 1e4 is a float in TOML, but people mean a count by it.
  template <std::signed_integral Integer>
  void read(const toml::node& node, Integer& value) const {
    if (!node.is_number()) expected("a whole number", node);
    double number = 0;
    read(node, number);
    if (!node.is_integer() && (number != std::trunc(number) || std::abs(number) > 0x1p53)) {
      expected("a whole number", node);
    }
    value = static_cast<Integer>(node.is_integer() ? node.ref<int64_t>() : static_cast<int64_t>(number));
  }

  void read(const toml::node& node, std::string& value) const {
    if (!node.is_string()) expected("a string", node);
    value = bytes_of_toml_string(node.ref<std::string>());
  }

  void read(const toml::node& node, PathSpec& value) const {
    read(node, value.text);
    if (value.text.empty()) expected("a path", node);
    value.base = document_.find(key_)->base;
    if (const char* home = std::getenv("HOME"); home && value.text.starts_with("~/")) {
      value = {home, value.text.substr(2)};
    }
  }

  template <class Enum>
  requires std::is_enum_v<Enum>
  void read(const toml::node& node, Enum& value) const {
    const auto list = names(value);
    const std::vector<std::string> choices(list.begin(), list.end());
    const std::string given = node.value_or(std::string());
    const auto found = std::ranges::find(choices, given);
    if (found == choices.end()) {
      expected(fmt::format("one of \"{}\"", fmt::join(choices, "\", \"")), node,
               node.is_string() ? fmt::format("; the nearest is \"{}\"", nearest_name(given, choices)) : "");
    }
    value = static_cast<Enum>(found - choices.begin());
  }

  template <class T>
  void read(const toml::node& node, std::optional<T>& value) const {
    read(node, value.emplace());
  }

  void read(const toml::node& node, ClassWeights& weights) const {
    weights.balanced = node.value_or(std::string()) == "balanced";
    if (weights.balanced) return;
    if (!node.is_array()) expected("\"balanced\", or a list with a weight for each class", node);
    read(node, weights.values);
  }

  void read(const toml::node& node, CleanUp& rule) const {
    const std::string word = node.value_or(std::string());
    rule.automatic = word == "auto";
    if (rule.automatic || word == "none") return;
    if (!node.is_table()) expected(R"("auto", "none" or a table such as { foreground = 0.5, 2 = 1 })", node);
    for (const auto& [key, share] : *node.as_table()) {
      const std::string_view name = key.str();
      const std::optional<int64_t> label = as_label(name);
      if (!label && name != "foreground" && name != "classes")
        document_.blame(key_,
                        fmt::format("has the key {:.80}, but takes foreground, classes or a label", name));
      read(share, label ? rule.classes[*label] : name == "classes" ? rule.other_classes : rule.foreground);
    }
  }

  void read(const toml::node& node, std::map<int64_t, std::string>& names) const {
    if (!node.is_table()) expected(R"(a table by label, such as { 0 = "background", 1 = "liver" })", node);
    for (const auto& [key, name] : *node.as_table()) {
      const std::optional<int64_t> label = as_label(key.str());
      if (!label) {
        document_.blame(key_, fmt::format(R"(has the key {:.80}, but takes labels, as in {{ 1 = "liver" }})",
                                          toml_string(key.str())));
      }
      read(name, names[*label]);
    }
  }

  void read(const toml::node& node, std::vector<ClassRegion>& regions) const {
    if (!node.is_table())
      expected("a table of lists of labels, such as { tumour = [1, 2], core = [2] }", node);
    // The parser sorts a table's keys, and the user's order is the one to show.
    std::multimap<toml::source_position, ClassRegion> in_order;
    for (const auto& [name, labels] : *node.as_table()) {
      const auto added =
          in_order.emplace(labels.source().begin, ClassRegion{bytes_of_toml_string(name.str())});
      read(labels, added->second.labels);
    }
    regions.clear();
    for (const auto& [position, region] : in_order) regions.push_back(region);
  }

  // One value stands for a list of one.
  template <class T>
  void read(const toml::node& node, std::vector<T>& values) const {
    const toml::array* list = node.as_array();
    values.assign(list ? list->size() : 1, T{});
    for (size_t i = 0; i < values.size(); ++i) read(list ? (*list)[i] : node, values[i]);
  }

  // One value stands for the same on every axis.
  template <class T>
  void read(const toml::node& node, std::array<T, 3>& values) const {
    if constexpr (std::is_same_v<T, int>) {
      if (node.is_string() && key_.ends_with("train.patch")) {
        if (node.ref<std::string>() != "whole") expected("\"whole\" or [z, y, x]", node);
        values = kWholeVolume;
        return;
      }
    }
    if constexpr (std::is_same_v<T, double>) {
      if (node.is_string() && key_.ends_with("model.spacing")) {
        if (node.ref<std::string>() != "native") expected("\"native\" or [z, y, x]", node);
        values = kNativeSpacing;
        return;
      }
    }
    const toml::array* list = node.as_array();
    if (list && list->size() != 3) expected("one value, or three for z, y and x", node);
    for (size_t axis = 0; axis < 3; ++axis) read(list ? (*list)[axis] : node, values[axis]);
  }

 private:
  static std::optional<int64_t> as_label(std::string_view key) {
    int64_t label = 0;
    const auto [end, error] = std::from_chars(key.data(), key.data() + key.size(), label);
    return error == std::errc() && end == key.data() + key.size() ? std::optional(label) : std::nullopt;
  }

  [[noreturn]] void expected(std::string_view what, const toml::node& node,
                             std::string_view advice = "") const {
    std::ostringstream given;
    given << toml::toml_formatter(node, toml::format_flags::allow_unicode_strings);
    document_.blame(key_, fmt::format("must be {}, not {:.80}{}", what,
                                      node.is_table() ? "a table" : given.str(), advice));
  }

  const Document& document_;
  std::string key_;
  Bounds bounds_;
};

// A visitor of the schema that reads each key that the document has.
struct DecodeGiven {
  template <class T>
  void operator()(const std::string& key, T& value, const Bounds& bounds) const {
    if (const Document::Entry* entry = document.find(key))
      Decoder(document, key, bounds).read(*entry->value, value);
  }

  const Document& document;
};

}  // namespace ag

#include "inputs/folded_file.h"

#include <cstring>
#include <map>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "data/usual_names.h"
#include "inputs/usual_datasets.h"

namespace ag {
namespace {

struct ByNumbers {
  bool operator()(const std::string& a, const std::string& b) const {
    return strverscmp(a.c_str(), b.c_str()) < 0;
  }
};

// The groups of one parent, each with the names of the datasets in it.
using Siblings = std::map<std::string, std::vector<std::string>, ByNumbers>;

std::map<std::string, Siblings> groups_by_parent(std::span<const std::string> datasets) {
  std::map<std::string, Siblings> parents;
  for (const std::string& name : datasets) {
    for (size_t start = 0, end = name.find('/'); end != std::string::npos;
         start = end + 1, end = name.find('/', start))
      parents[name.substr(0, start)][name.substr(start, end - start)].push_back(name.substr(end + 1));
  }
  return parents;
}

// Keeps those that have the commonest dataset, and returns its name.
std::string keep_alike(Siblings& groups) {
  std::map<std::string, int> counts;
  for (const auto& [group, datasets] : groups) {
    for (const std::string& dataset : datasets) ++counts[dataset];
  }
  std::string commonest =
      std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; })->first;
  std::erase_if(groups, [&](const auto& group) { return std::ranges::count(group.second, commonest) == 0; });
  return commonest;
}

std::string without_digits(std::string name) {
  std::erase_if(name, [](unsigned char letter) { return std::isdigit(letter) != 0; });
  return lower_case(name);
}

// Groups may also be splits, roles, channels, time steps or the levels of a pyramid.
bool is_named_as_no_sample(const std::string& group) {
  static const UsualNames kOthers{"train", "training", "val", "valid", "validation", "test", "testing"};
  static const UsualNames kNumberedOthers{"c", "ch",   "channel", "level", "scale",
                                          "t", "time", "step",    "frame"};
  std::string stem = without_digits(group);
  const bool is_numbered = stem.size() < group.size();
  stem.erase(stem.find_last_not_of("_- ") + 1);
  return is_numbered
             ? is_called(stem, kNumberedOthers)
             : is_called(group, kOthers) || is_called(group, kInputNames) || is_called(group, kTargetNames);
}

bool halve_in_turn(const storage::Container& file, const std::string& parent, const Siblings& groups,
                   const std::string& dataset) {
  int64_t before = 0;
  for (const auto& group : groups) {
    storage::Shape shape;
    input_error_of(
        [&] { shape = file.open(fmt::format("{}{}/{}", parent, group.first, dataset), "")->shape(); });
    if (shape.size() < 2 || (before > 0 && std::abs(2 * shape.back() - before) > 1)) return false;
    before = shape.back();
  }
  return true;
}

bool look_like_samples(const Siblings& groups) {
  const std::string stem = without_digits(groups.begin()->first);
  const std::vector<std::string>& datasets = groups.begin()->second;
  const bool has_usual_names =
      !dataset_named(datasets, kInputNames).empty() && std::ranges::any_of(datasets, speaks_of_labels);
  return groups.size() > 1 && std::ranges::all_of(groups, [&](const auto& group) {
           return !is_named_as_no_sample(group.first) &&
                  (has_usual_names || without_digits(group.first) == stem);
         });
}

std::string from_root(const std::string& name) { return name.substr(name.starts_with('/') ? 1 : 0); }

}  // namespace

FoldedFile::FoldedFile(std::unique_ptr<const storage::Container> file, std::span<const std::string> typed)
    : file_(std::move(file)), names_(file_->names()) {
  if (file_->holds_one_image() || file_->is_own_output()) return;
  for (auto& entry : groups_by_parent(names_)) {
    const std::string& parent = entry.first;
    Siblings& groups = entry.second;
    const std::string shared = keep_alike(groups);
    const auto is_within = [&](const std::string& name) {
      const size_t end = name.find('/', parent.size());
      return name.starts_with(parent) && end != std::string::npos &&
             groups.contains(name.substr(parent.size(), end - parent.size()));
    };
    const bool is_typed = std::ranges::any_of(
        typed, [&](const std::string& name) { return from_root(name).starts_with(parent + "*/"); });
    // One target cannot be that of many samples.
    const auto rules_out = [&](const std::string& name) {
      return is_called(name, kTargetNames) && !is_within(name);
    };
    if (!is_typed &&
        (groups.size() <= groups_.size() || !look_like_samples(groups) ||
         std::ranges::any_of(names_, rules_out) ||
         std::ranges::any_of(typed, [&](const std::string& name) { return is_within(from_root(name)); }) ||
         halve_in_turn(*file_, parent, groups, shared)))
      continue;
    parent_ = parent;
    groups_.clear();
    for (const auto& group : groups) groups_.push_back(group.first);
    if (is_typed) break;
  }
  if (groups_.empty()) return;
  std::vector<std::string> shown;
  for (const std::string& name : names_) {
    if (std::string pattern = folded(name); example_of(pattern) == name) shown.push_back(std::move(pattern));
  }
  names_ = std::move(shown);
}

std::string FoldedFile::folded(const std::string& name) const {
  const size_t end = name.find('/', parent_.size());
  const bool is_in_group = name.starts_with(parent_) && end != std::string::npos &&
                           std::binary_search(groups_.begin(), groups_.end(),
                                              name.substr(parent_.size(), end - parent_.size()), ByNumbers());
  return is_in_group ? group_pattern() + name.substr(end) : name;
}

std::string FoldedFile::example_of(const std::string& name) const {
  const std::string path = from_root(name);
  if (groups_.empty() || !(path + "/").starts_with(group_pattern() + "/")) return name;
  return parent_ + groups_.front() + path.substr(parent_.size() + 1);
}

std::vector<std::string> FoldedFile::attribute_names(const std::string& owner) const {
  const auto* source = dynamic_cast<const storage::AttributeSource*>(file_.get());
  return source ? source->attribute_names(example_of(owner)) : std::vector<std::string>();
}

std::vector<std::string> FoldedFile::attribute_texts(const std::string& owner,
                                                     const std::string& name) const {
  const auto* source = dynamic_cast<const storage::AttributeSource*>(file_.get());
  return source ? source->attribute_texts(example_of(owner), name) : std::vector<std::string>();
}

}  // namespace ag

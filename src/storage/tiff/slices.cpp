#include "storage/tiff/slices.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/parallel.h"
#include "base/text.h"
#include "storage/tiff/imagej.h"
#include "storage/tiff/ome.h"
#include "storage/tiff/shaped.h"

namespace ag::storage::tiff {
namespace {

namespace fs = std::filesystem;

// A name as numbers, and the texts before, between and after them.
struct NumberedName {
  explicit NumberedName(fs::path file) : path(std::move(file)), texts(1) {
    constexpr size_t kMostDigits = 18;
    const std::string stem = lower_case(path.stem().string());
    for (size_t at = 0; at < stem.size();) {
      const size_t digits =
          std::min({stem.find_first_not_of("0123456789", at) - at, stem.size() - at, kMostDigits});
      if (digits == 0) {
        texts.back() += stem[at++];
        continue;
      }
      numbers.push_back(std::stoll(stem.substr(at, digits)));
      texts.emplace_back();
      at += digits;
    }
  }

  std::string name() const { return path.filename().string(); }

  fs::path path;
  std::vector<std::string> texts;
  std::vector<int64_t> numbers;
};

// The names that follow the commonest pattern, in the order of their numbers, and then the others.
std::pair<std::vector<NumberedName>, std::vector<std::string>> by_pattern(
    const std::vector<fs::path>& files) {
  std::map<std::vector<std::string>, std::vector<NumberedName>> groups;
  for (const fs::path& file : files) {
    NumberedName name(file);
    groups[name.texts].push_back(name);
  }
  if (groups.empty()) return {};
  const auto largest =
      std::ranges::max_element(groups, {}, [](const auto& group) { return group.second.size(); });
  std::vector<NumberedName> usual = std::move(groups.extract(largest).mapped());
  std::ranges::sort(usual, {}, [](const NumberedName& name) { return std::tie(name.numbers, name.path); });
  std::vector<std::string> others;
  for (const auto& [texts, names] : groups) {
    for (const NumberedName& name : names) others.push_back(name.name());
  }
  std::ranges::sort(others);
  return {usual, others};
}

// By the word before a number, as in "cells_t003_z012_ch01".
char axis_named_by(const std::string& text) {
  static const std::map<std::string, char> words{{"z", 'z'}, {"slice", 'z'}, {"plane", 'z'},
                                                 {"c", 'c'}, {"ch", 'c'},    {"channel", 'c'},
                                                 {"t", 't'}, {"tp", 't'},    {"time", 't'}};
  std::string word = text.substr(0, text.find_last_not_of("_- =") + 1);
  word.erase(0, word.find_last_not_of("abcdefghijklmnopqrstuvwxyz") + 1);
  return words.contains(word) ? words.at(word) : kUnnamed;
}

// A slice that was split from a stack may still have the description of the whole. That is not taken for a
// stack unless the file has room for it.
bool holds_one_plane(const std::shared_ptr<const File>& file) {
  const std::vector<const Page*> pages = file->main_pages();
  if (pages.size() > 1 || pages.front()->shape[kDepth] > 1) return false;
  if (is_ome(file->description())) return true;
  size_t planes = 1;
  input_error_of([&] { planes = series_of(file).front().planes.size(); });
  return planes == 1;
}

Calibration calibration_of_slice(const std::shared_ptr<const File>& file) {
  if (is_ome(file->description())) return ome_series(file).front().calibration;
  if (is_imagej(file->description())) return imagej_calibration(*file);
  return is_shaped(file->description()) ? shaped_calibration(*file) : calibration_of(file->resolution);
}

class Slices {
 public:
  Slices(fs::path folder, const std::vector<fs::path>& files) : folder_(std::move(folder)) {
    std::vector<std::string> others;
    std::tie(names_, others) = by_pattern(files);
    if (names_.empty()) refuse("{}: the folder has no TIFF files", folder_.string());
    if (!others.empty())
      fail(fmt::format("some are not named like {}: {}", names_.front().name(), list_some(others)));
    const auto twin = std::ranges::adjacent_find(names_, {}, &NumberedName::numbers);
    if (twin != names_.end())
      fail(fmt::format("{} and {} have the same number", twin[0].name(), twin[1].name()));
  }

  Series series() const {
    const std::vector<std::pair<char, int64_t>> outer = axes();
    Series series{.source = "the numbers in its files' names"};
    series.files.resize(names_.size());
    std::vector<Calibration> sizes(names_.size());
    parallel_for(std::ssize(names_), [&](int64_t i) {
      series.files[i] = std::make_shared<const File>(names_[i].path);
      if (!holds_one_plane(series.files[i])) fail(names_[i].name() + " is a stack");
      sizes[i] = calibration_of_slice(series.files[i]);
    });
    for (size_t i = 0; i < names_.size(); ++i) {
      const Page* page = series.files[i]->main_pages().front();
      series.planes.push_back({series.files[i].get(), page});
      if (!page->is_like(series.page())) {
        fail(fmt::format("{} is {} and {} is {}", names_.front().name(), series.page().describe(),
                         names_[i].name(), page->describe()));
      }
    }
    for (const auto axis : {&Calibration::x, &Calibration::y, &Calibration::z}) require_one_size(sizes, axis);
    series.calibration = sizes.front();
    if (sizes.front().z.micrometres() > 0) require_every_slice(sizes.front().z);
    series.lay_out(outer);
    return series;
  }

 private:
  [[noreturn]] void fail(const std::string& fault) const {
    refuse(
        "{0}: its TIFF files seem to be the slices of one volume, but {1}. If each is an image of its own, "
        "give "
        "them as '{0}/*{2}'",
        folder_.string(), fault, names_.front().path.extension().string());
  }

  // Pictures at several magnifications are not one volume. A file that states no size contradicts none.
  void require_one_size(std::span<const Calibration> sizes, Step Calibration::*axis) const {
    constexpr double kRounding = 1e-3;
    const auto size_of_file = [&](size_t i) { return (sizes[i].*axis).micrometres(); };
    size_t first = 0;
    for (size_t i = 1; i < sizes.size(); ++i) {
      if (size_of_file(first) == 0) first = i;
      if (size_of_file(i) > 0 && std::abs(size_of_file(i) / size_of_file(first) - 1) > kRounding) {
        fail(fmt::format("{} has voxels of {:.6g} um and {} of {:.6g} um", names_[first].name(),
                         size_of_file(first), names_[i].name(), size_of_file(i)));
      }
    }
  }

  // The files that are left of a stack still state its spacing, but numbers may also be positions, or those
  // of a stack that was thinned and then calibrated.
  void require_every_slice(const Step& spacing) const {
    const NumberedName& first = names_.front();
    for (size_t field = 0; field < first.numbers.size(); ++field) {
      if (const char axis = axis_named_by(first.texts[field]); axis != 'z' && axis != kUnnamed) continue;
      int64_t step = 0;
      for (const NumberedName& name : names_)
        step = std::gcd(step, name.numbers[field] - first.numbers[field]);
      if (step <= 1) continue;
      refuse(
          "{0}: the numbers of its slices go up by {1}, so they may lie the {2:.6g} um apart that they "
          "state, or "
          "{1} times that. Add the slices between them, or number them consecutively and, if {2:.6g} um is "
          "wrong, set data.spacing",
          folder_.string(), step, spacing.micrometres());
    }
  }

  // One for each number that varies.
  std::vector<std::pair<char, int64_t>> axes() const {
    std::vector<std::pair<char, int64_t>> axes;
    std::set<char> letters;
    std::vector<std::vector<int64_t>> values;
    for (size_t field = 0; field < names_.front().numbers.size(); ++field) {
      std::set<int64_t> distinct;
      for (const NumberedName& name : names_) distinct.insert(name.numbers[field]);
      values.emplace_back(distinct.begin(), distinct.end());
      if (distinct.size() == 1) continue;
      axes.emplace_back(axis_named_by(names_.front().texts[field]), distinct.size());
      letters.insert(axes.back().first);
    }
    if (axes.size() > 1 && (letters.size() < axes.size() || letters.contains(kUnnamed))) {
      fail(fmt::format("several numbers vary from {} to {}, and they are not marked as z, c and t",
                       names_.front().name(), names_.back().name()));
    }
    require_no_gap(values);
    return axes;
  }

  // Numbers may go up by any one step. The files must be every combination of them, in order.
  void require_no_gap(const std::vector<std::vector<int64_t>>& values) const {
    Shape steps;
    for (const std::vector<int64_t>& distinct : values) {
      int64_t step = 0;
      for (const int64_t value : distinct) step = std::gcd(step, value - distinct.front());
      steps.push_back(step);
    }
    Shape expected;
    for (const std::vector<int64_t>& distinct : values) expected.push_back(distinct.front());
    bool is_complete = false;
    for (size_t i = 0; i < names_.size(); ++i) {
      if (names_[i].numbers != expected) {
        fail(i == 0 ? "files are missing before " + names_[i].name()
                    : fmt::format("files are missing between {} and {}", names_[i - 1].name(),
                                  names_[i].name()));
      }
      size_t field = values.size();
      for (; field > 0 && expected[field - 1] == values[field - 1].back(); --field)
        expected[field - 1] = values[field - 1].front();
      is_complete = field == 0;
      if (!is_complete) expected[field - 1] += steps[field - 1];
    }
    if (!is_complete) fail("files are missing after " + names_.back().name());
  }

  fs::path folder_;
  std::vector<NumberedName> names_;
};

}  // namespace

bool are_slices(const std::vector<fs::path>& files) {
  const std::vector<NumberedName> names = by_pattern(files).first;
  if (names.size() < 2 || names.front().numbers.empty()) return false;
  // A few pages tell a stack. A file that cannot be read tells nothing, and is reported later either way.
  constexpr int kEnoughPages = 16;
  for (const NumberedName& name : names) {
    bool is_slice = false;
    const std::string error = input_error_of([&] {
      const auto file = std::make_shared<const File>(name.path, kEnoughPages);
      is_slice = holds_one_plane(file) && !(is_ome(file->description()) && ome_parts(*file).size() > 1);
    });
    if (error.empty()) return is_slice;
  }
  return false;
}

Series series_of_slices(const fs::path& folder, const std::vector<fs::path>& files) {
  return Slices(folder, files).series();
}

}  // namespace ag::storage::tiff

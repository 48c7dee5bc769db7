#include "experiment/init_census.h"

#include <utility>

#include "base/parallel.h"
#include "data/labels.h"
#include "experiment/init_sample.h"

namespace ag {
namespace {

double distance_from_whole(double value) { return std::abs(value - std::round(value)); }

void note_inexact(Census& census, double value) {
  if (census.is_exact() || distance_from_whole(value) > distance_from_whole(census.inexact))
    census.inexact = value;
}

void tally(Census& census, double whole, const Census::Tally& more) {
  constexpr size_t kMostKept = 4096;
  constexpr size_t kMostOfAQuantity = 64;
  constexpr int kLowestKept = 8;
  // With fractions among so many numbers it is a quantity, and a search for each of its values would be slow.
  if (census.between > 0 && census.wholes.size() > kMostOfAQuantity) return;
  Census::Tally& known = census.wholes[whole];
  known = {known.near + more.near, known.exact + more.exact};
  if (census.wholes.size() > kMostKept) census.wholes.erase(std::next(census.wholes.begin(), kLowestKept));
}

void note_flag(double& known, double value) {
  if (value != 0) known = known == 0 || known == value ? value : NAN;
}

class Counter {
 public:
  explicit Counter(const DataConfig& data) {
    if (data.ignore_label) ignored_ = static_cast<double>(*data.ignore_label);
  }

  void count_values(std::span<const double> values, Census& census) const {
    for (auto run = values.begin(); run != values.end();) {
      const double value = *run;
      const auto end = std::find_if(run + 1, values.end(), [&](double other) { return other != value; });
      const auto count = static_cast<double>(end - std::exchange(run, end));
      if (!counts(value)) continue;
      const bool is_exact = without_rounding_error(value) == std::round(value);
      if (!is_exact) note_inexact(census, value);
      if (distance_from_whole(value) > Census::kNearlyWhole) {
        census.between += count;
      } else {
        tally(census, std::round(value) + 0.0, {count, is_exact ? count : 0});  // adding 0 makes 0 of -0
      }
    }
  }

  void count_flags(const StoredPiece& piece, Census& census) const {
    census.flag_values.resize(piece.channels);
    census.hot.resize(piece.channels);
    for (int64_t v = 0; v < piece.block.voxels(); ++v) {
      const std::span values = piece.target.subspan(v * piece.channels, piece.channels);
      int set = 0;
      for (int c = 0; c < piece.channels; ++c) {
        if (!counts(values[c])) continue;
        if (!std::isnan(census.flag_values[c]))
          note_flag(census.flag_values[c], without_rounding_error(values[c]));
        if (!is_hot(values[c])) continue;
        ++census.hot[c];
        ++set;
      }
      if (set > 1) ++census.overlapping;
      if (set == 0 && std::ranges::all_of(values, [&](double value) { return counts(value); }))
        ++census.unset;
    }
  }

  static void count_changes(const StoredPiece& piece, Census& census) {
    const std::array<int64_t, 4> lengths{piece.box.extent[0], piece.box.extent[1], piece.box.extent[2],
                                         piece.channels};
    int64_t stride = 1;
    for (int axis = 3; axis >= 0; stride *= lengths.at(axis--)) {
      for (int64_t start = 0; start < std::ssize(piece.target); start += stride * lengths.at(axis)) {
        const int64_t pairs = stride * (lengths.at(axis) - 1);
        int64_t changes = 0;
        for (int64_t i = start; i < start + pairs; ++i)
          changes += std::islessgreater(piece.target[i], piece.target[i + stride]) ? 1 : 0;
        census.pairs.at(axis) += static_cast<double>(pairs);
        census.changes.at(axis) += static_cast<double>(changes);
      }
    }
  }

 private:
  bool counts(double value) const {
    return std::isfinite(value) && !(std::abs(value - ignored_) <= Census::kNearlyWhole);
  }

  double ignored_ = NAN;
};

}  // namespace

Census& Census::operator+=(const Census& other) {
  between += other.between;
  for (const auto& [whole, more] : other.wholes) tally(*this, whole, more);
  if (!other.is_exact()) note_inexact(*this, other.inexact);
  flag_values.resize(std::max(flag_values.size(), other.flag_values.size()));
  for (size_t c = 0; c < other.flag_values.size(); ++c) note_flag(flag_values[c], other.flag_values[c]);
  add_each(hot, other.hot);
  unset += other.unset;
  overlapping += other.overlapping;
  for (size_t axis = 0; axis < pairs.size(); ++axis) {
    pairs.at(axis) += other.pairs.at(axis);
    changes.at(axis) += other.changes.at(axis);
  }
  return *this;
}

double Census::count() const {
  double total = between;
  for (const auto& [whole, tally] : wholes) total += tally.near;
  return total;
}

double Census::commonest() const {
  return std::ranges::max_element(wholes, {}, [](const auto& entry) { return entry.second.near; })->first;
}

TargetCensus take_census(std::span<const Volume> volumes, const DataConfig& data, int64_t most_voxels) {
  const std::vector<Volume> parts = parts_within(volumes, most_voxels);
  const Counter counter(data);
  std::vector<Census> counts(parts.size());
  parallel_for(std::ssize(parts), [&](int64_t i) {
    for_each_piece(parts[i], data, [&](const StoredPiece& piece) {
      counter.count_values(piece.target, counts[i]);
      if (piece.channels == 1) return;
      counter.count_flags(piece, counts[i]);
      Counter::count_changes(piece, counts[i]);
    });
  });
  TargetCensus census;
  for (size_t i = 0; i < parts.size(); ++i) {
    if (i == 0 || parts[i].file != parts[i - 1].file)
      census.files.emplace_back(parts[i].target_place, Census());
    census.files.back().second += counts[i];
    census.all += counts[i];
  }
  return census;
}

}  // namespace ag

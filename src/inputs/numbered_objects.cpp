#include "inputs/numbered_objects.h"

namespace ag {
namespace {

// One volume's regions without the background's.
using Objects = std::map<double, LabelRegion>;

size_t channels_of(const Objects& objects) { return objects.begin()->second.input.size(); }

// A one-way analysis of variance: the summed squares of a feature between labels, and within them.
struct Variance {
  Variance& operator+=(const Variance& other) {
    return *this = {between + other.between, within + other.within, other.labels, other.repeats};
  }

  // The label must explain half of the variance, and far more than it would by chance. The bar on F rises
  // steeply as the repeats get few, as F's own quantiles do.
  bool depends_on_label() const {
    return repeats > 0 && between > within &&
           between / (labels - 1) > (10 + 100 / (repeats * repeats)) * within / repeats;
  }

  double between = 0;
  double within = 0;
  double labels = 0;
  double repeats = 0;  // the values beyond those that the means of the volumes and the labels take up
};

// A feature of each label in each volume, which is fitted as a part for the volume plus a part for the label.
class FeatureTable {
 public:
  template <class Feature>
  void add_volume(const Objects& objects, const Feature& feature_of) {
    std::map<double, double>& values = volumes_.emplace_back();
    for (const auto& [label, region] : objects) values[label] = feature_of(region);
  }

  Variance variance() const {
    // Volumes may lack labels, so the two parts are fitted in turns.
    constexpr int kTurns = 10;
    std::map<double, double> parts;
    std::map<double, Moments> residuals = residuals_of(parts);
    const Moments all = sum_of(residuals);
    for (int turn = 0; turn < kTurns; ++turn) {
      for (const auto& [label, residual] : residuals) parts[label] += residual.mean;
      residuals = residuals_of(parts);
    }
    const double within = sum_of(residuals).squares;
    const auto labels = static_cast<double>(parts.size());
    return {all.squares - within, within, labels,
            volumes_.empty() ? 0 : all.count - static_cast<double>(volumes_.size()) - (labels - 1)};
  }

 private:
  static Moments sum_of(const std::map<double, Moments>& by_label) {
    Moments sum;
    for (const auto& [label, values] : by_label) sum += values;
    return sum;
  }

  // By label, after taking away the labels' parts and then each volume's mean.
  std::map<double, Moments> residuals_of(std::map<double, double> parts) const {
    std::map<double, Moments> residuals;
    for (const std::map<double, double>& values : volumes_) {
      double mean = 0;
      for (const auto& [label, value] : values)
        mean += (value - parts[label]) / static_cast<double>(values.size());
      for (const auto& [label, value] : values)
        residuals[label] += {.count = 1, .mean = value - parts[label] - mean};
    }
    return residuals;
  }

  std::vector<std::map<double, double>> volumes_;
};

class ObjectComparison {
 public:
  ObjectComparison(std::span<const VolumeRegions> volumes, double background) : background_(background) {
    for (const VolumeRegions& volume : volumes) {
      Objects objects = volume.regions;
      objects.erase(background);
      if (objects.size() >= 2) volumes_.emplace_back(&volume, std::move(objects));
    }
  }

  bool are_alike_pieces() const {
    if (volumes_.empty() || !are_single_pieces() || input_tells_apart()) return false;
    // Objects are often numbered by position or size, which then says as much about a number as about a
    // class. But the number of objects varies, where that of organs does not.
    if (have_same_labels() && shape_tells_apart()) return false;
    constexpr double kEnoughRepeats = 4;
    const auto alike = std::ranges::count_if(
        volumes_, [&](const auto& entry) { return look_alike(*entry.first, entry.second); });
    return variance_of(log_size).repeats >= kEnoughRepeats || 2 * alike >= std::ssize(volumes_);
  }

 private:
  static double log_size(const LabelRegion& region) { return std::log(region.voxels); }

  template <class Feature>
  Variance variance_of(const Feature& feature_of) const {
    FeatureTable table;
    for (const auto& [volume, objects] : volumes_) table.add_volume(objects, feature_of);
    return table.variance();
  }

  // Most of them, since one object may hide a part of another, or touch the volume's ends.
  bool are_single_pieces() const {
    double single = 0;
    double all = 0;
    for (const auto& [volume, objects] : volumes_) {
      all += static_cast<double>(objects.size());
      for (const auto& [label, region] : objects)
        single += region.largest_piece >= 0.8 * region.voxels && !region.is_layer ? 1 : 0;
    }
    return single >= 0.75 * all;
  }

  bool input_tells_apart() const {
    for (size_t c = 0; c < channels_of(volumes_.front().second); ++c) {
      FeatureTable brightness;
      FeatureTable texture;
      for (const auto& [volume, objects] : volumes_) {
        const double scale = volume->input(c).deviation();
        if (scale == 0) continue;
        brightness.add_volume(objects,
                              [&](const LabelRegion& region) { return region.input[c].mean / scale; });
        texture.add_volume(objects,
                           [&](const LabelRegion& region) { return region.input[c].deviation() / scale; });
      }
      if (brightness.variance().depends_on_label() || texture.variance().depends_on_label()) return true;
    }
    return false;
  }

  bool have_same_labels() const {
    std::map<std::vector<double>, size_t> counts;
    return std::ranges::any_of(volumes_, [&](const auto& entry) {
      std::vector<double> labels;
      for (const auto& [label, region] : entry.second) labels.push_back(label);
      return 3 * ++counts[labels] > 2 * volumes_.size();
    });
  }

  bool shape_tells_apart() const {
    if (variance_of(log_size).depends_on_label()) return true;
    // The three axes count together, since numbering in raster order sorts objects along one.
    Variance position;
    for (size_t axis = 0; axis < 3; ++axis)
      position += variance_of([&](const LabelRegion& region) { return region.centre.at(axis); });
    return position.depends_on_label();
  }

  // With too few volumes to see what repeats, the objects of one are compared with each other. The more
  // labels there are, the likelier they are ids: two must lie apart and be very close in their input, and
  // many need not be.
  bool look_alike(const VolumeRegions& volume, const Objects& objects) const {
    constexpr size_t kMany = 6;
    if (objects.size() >= kMany) return true;
    if (objects.size() == 2 && objects.begin()->second.touches.contains(objects.rbegin()->first))
      return false;
    const double tolerance = objects.size() > 2 ? 0.5 : 0.15;
    const auto rest = volume.regions.find(background_);
    for (size_t c = 0; c < channels_of(objects); ++c) {
      double low = HUGE_VAL;
      double high = -HUGE_VAL;
      double contrast = volume.input(c).deviation();
      for (const auto& [label, region] : objects) {
        low = std::min(low, region.input[c].mean);
        high = std::max(high, region.input[c].mean);
        if (rest != volume.regions.end())
          contrast = std::max(contrast, std::abs(region.input[c].mean - rest->second.input[c].mean));
      }
      if (high - low > tolerance * contrast) return false;
    }
    return true;
  }

  double background_;
  std::vector<std::pair<const VolumeRegions*, Objects>> volumes_;  // those with two objects or more
};

}  // namespace

bool look_like_objects(std::span<const VolumeRegions> volumes, double background) {
  return ObjectComparison(volumes, background).are_alike_pieces();
}

}  // namespace ag

#include "planner/texture.h"

#include <numeric>

#include "base/parallel.h"
#include "base/random.h"
#include "data/labels.h"
#include "data/tiles.h"
#include "kernels/math/crop.h"

namespace ag {
namespace {

constexpr std::array kLags{1, 2, 4, 8};
constexpr int kMostExaminedChannels = 16;

// A class with fewer sampled voxels says too little about its surroundings.
constexpr double kLeastSamples = 100;

// Calls body(position, index) for about `count` voxels that are drawn from those that `wanted` accepts.
template <class Wanted, class Body>
void for_some_voxels(const Block& block, int64_t count, const Wanted& wanted, const Body& body) {
  std::vector<int64_t> voxels;
  for (int64_t v = 0; v < block.voxels(); ++v) {
    if (wanted(v)) voxels.push_back(v);
  }
  Random random{voxels.size()};
  for (int64_t i = 0; i < std::min(count, std::ssize(voxels)); ++i) {
    const int64_t v = std::ssize(voxels) <= count ? voxels[i] : voxels[random.below(voxels.size())];
    body(math::position_of(block.extent, v), v);
  }
}

// The index of the voxel that lies so many steps away, if it exists.
std::optional<int64_t> neighbour(const Block& block, Extent position, const Extent& way, int steps) {
  for (int axis = 0; axis < 3; ++axis) {
    position[axis] += steps * way[axis];
    if (position[axis] < 0 || position[axis] >= block.extent[axis]) return {};
  }
  const int64_t v = math::flat_index(block.extent, position[0], position[1], position[2]);
  return block.exists(v) ? std::optional(v) : std::nullopt;
}

// Means over the voxels that lie at one offset from those of one class.
struct Surroundings {
  void add(const Block& block, int64_t centre, int64_t other, int classes) {
    const int channels = std::min(block.input.count, kMostExaminedChannels);
    inputs.resize(size_t{2} * channels);
    labels.resize(classes);
    ++voxels;
    for (int c = 0; c < channels; ++c) {
      inputs[c] += block.input.at(other)[c];
      inputs[channels + c] += std::abs(block.input.at(other)[c] - block.input.at(centre)[c]);
    }
    const float* target = block.target.at(other);
    if (std::isnan(*target)) return;
    ++labelled;
    if (block.target.count == classes) {
      for (int c = 0; c < classes; ++c) labels[c] += target[c] == 1 ? 1 : 0;
    } else {
      ++labels[static_cast<size_t>(*target)];
    }
  }

  double distance_to(const Surroundings& other, double deviation) const {
    const auto largest = [](const std::vector<double>& a, double a_count, const std::vector<double>& b,
                            double b_count) {
      double most = 0;
      for (size_t i = 0; std::min(a_count, b_count) >= kLeastSamples && i < a.size(); ++i)
        most = std::max(most, std::abs(a[i] / a_count - b[i] / b_count));
      return most;
    };
    return std::max(largest(inputs, voxels, other.inputs, other.voxels) / deviation,
                    largest(labels, labelled, other.labels, other.labelled));
  }

  double voxels = 0;
  double labelled = 0;
  std::vector<double> inputs;  // each channel's value, and then its distance from that at the class's voxel
  std::vector<double> labels;
};

// The ways to a voxel's surroundings: z-, z+, y-, y+, x- and x+, and then the diagonals of each plane, which
// tell a slanted pattern from its mirror image.
constexpr std::array<Extent, 18> kWays{{{-1, 0, 0},
                                        {1, 0, 0},
                                        {0, -1, 0},
                                        {0, 1, 0},
                                        {0, 0, -1},
                                        {0, 0, 1},
                                        {0, -1, -1},
                                        {0, -1, 1},
                                        {0, 1, -1},
                                        {0, 1, 1},
                                        {-1, 0, -1},
                                        {-1, 0, 1},
                                        {1, 0, -1},
                                        {1, 0, 1},
                                        {-1, -1, 0},
                                        {-1, 1, 0},
                                        {1, -1, 0},
                                        {1, 1, 0}}};

constexpr size_t kStraightWays = 6;

// Of one class: for each lag, its surroundings each way.
using ClassProfile = std::array<std::array<Surroundings, kWays.size()>, kLags.size()>;

// Where classes exclude one another, the background needs no profile.
void add_profiles(const Block& block, std::optional<int> background, std::vector<ClassProfile>& profiles) {
  constexpr int64_t kSamples = 1 << 13;
  const bool exclusive = background.has_value();
  const auto classes = static_cast<int>(profiles.size());
  parallel_for(classes, [&](int64_t c) {
    if (c == background) return;
    const auto has_class = [&](int64_t v) {
      return exclusive ? *block.target.at(v) == static_cast<float>(c) : block.target.at(v)[c] == 1;
    };
    for_some_voxels(block, std::max<int64_t>(kSamples / classes, 256), has_class,
                    [&](const Extent& at, int64_t v) {
                      for (size_t lag = 0; lag < kLags.size(); ++lag) {
                        for (size_t way = 0; way < kWays.size(); ++way) {
                          if (const auto other = neighbour(block, at, kWays[way], kLags[lag]))
                            profiles[c][lag][way].add(block, v, *other, classes);
                        }
                      }
                    });
  });
}

Texture texture_of_classes(const std::vector<ClassProfile>& profiles, const std::vector<double>& shares,
                           double deviation, size_t volumes) {
  // One specimen has a grain of its own, which its labels need not depend on. So with few volumes, only a
  // strong slant counts.
  constexpr size_t kManyVolumes = 8;
  const double diagonal_weight = volumes < kManyVolumes ? 0.5 : 1;
  Texture texture;
  for (size_t c = 0; c < profiles.size(); ++c) {
    for (size_t axis = 0; axis < 3; ++axis) {
      const Surroundings& next = profiles[c][0][2 * axis + 1];
      if (next.voxels > 0 && next.labelled < std::max(kLeastSamples, 0.9 * next.voxels))
        texture.is_sure[axis] = false;
      if (next.labelled >= kLeastSamples && next.labels[c] < next.labelled) {
        texture.thickness[axis] =
            std::min(texture.thickness[axis], (1 - shares[c]) / (1 - next.labels[c] / next.labelled));
      }
      for (const auto& ways : profiles[c]) {
        const auto widen = [&](double& most, size_t a, size_t b) {
          most = std::max(
              most, (a < kStraightWays ? 1 : diagonal_weight) * ways[a].distance_to(ways[b], deviation));
        };
        for (size_t way = 0; way < kWays.size(); ++way) {
          Extent mirrored = kWays[way];
          mirrored[axis] = -mirrored[axis];
          widen(texture.lopsidedness[axis], way, std::ranges::find(kWays, mirrored) - kWays.begin());
        }
        widen(texture.anisotropy[axis], 2 * ((axis + 1) % 3), 2 * ((axis + 2) % 3));
      }
    }
  }
  return texture;
}

std::vector<double> class_shares(const Model& model, std::span<const Volume> volumes) {
  std::vector<double> shares(model.outputs);
  for (const auto& [label, share] : label_shares(volumes)) {
    const bool is_channel = model.config->head() == Head::sigmoid;
    shares[is_channel ? label
                      : class_index(label, model.config->data.classes, volumes.front().target_place)] +=
        share;
  }
  return shares;
}

// The sums from which the correlation of two values follows.
struct Correlation {
  void add(double a, double b) {
    if (std::isnan(a) || std::isnan(b)) return;
    const std::array terms{1.0, a, b, a * a, b * b, a * b};
    std::ranges::transform(sums, terms, sums.begin(), std::plus());
  }

  // Zero if either value is constant.
  double value() const {
    const auto [n, a, b, aa, bb, ab] = sums;
    const double spreads = (n * aa - a * a) * (n * bb - b * b);
    return spreads > 0 ? std::clamp((n * ab - a * b) / std::sqrt(spreads), -1.0, 1.0) : 0;
  }

  std::array<double, 6> sums{};
};

// The share of a value's variance that a step function of another explains, which need not be monotonic.
struct CorrelationRatio {
  static constexpr int kBins = 32;

  // `given` is normalised, so most of it is within 4 of zero.
  void add(double value, double given) {
    if (std::isnan(value)) return;
    auto& [count, sum] = bins[static_cast<size_t>(std::clamp((given + 4) * kBins / 8, 0.0, kBins - 1.0))];
    ++count;
    sum += value;
    squares += value * value;
  }

  double value() const {
    double all = 0;
    double total = 0;
    double between = 0;
    for (const auto& [count, sum] : bins) {
      all += count;
      total += sum;
      between += count > 0 ? sum * sum / count : 0;
    }
    const double of_mean = total * total / all;
    return squares > of_mean ? (between - of_mean) / (squares - of_mean) : 0;
  }

  std::array<std::pair<double, double>, kBins> bins{};
  double squares = 0;
};

// Of one channel of a target of values.
struct Correlations {
  std::array<Correlation, 3> with_next;
  std::array<CorrelationRatio, kMostExaminedChannels> with_input;
  std::array<Correlation, kMostExaminedChannels> linearly;
  std::array<std::array<Correlation, 2>, 3> with_position;  // of the value, and of its magnitude
  double pairs = 0;
  double equal_pairs = 0;
};

// `box` is the block's, and `existing` that of the volume's mask.
void add_correlations(const Block& block, const Box& box, const Box& existing,
                      std::vector<Correlations>& found) {
  constexpr int64_t kSamples = 1 << 13;
  const auto is_counted = [&](int64_t v) { return block.is_counted(v); };
  for_some_voxels(block, kSamples, is_counted, [&](const Extent& at, int64_t v) {
    for (size_t t = 0; t < found.size(); ++t) {
      const double value = block.target.at(v)[t];
      for (int axis = 0; axis < 3; ++axis) {
        const double position =
            (box.origin[axis] + at[axis] - existing.origin[axis] + 0.5) / existing.extent[axis];
        found[t].with_position[axis][0].add(value, position);
        found[t].with_position[axis][1].add(std::abs(value), position);
        const auto next = neighbour(block, at, kWays[2 * axis + 1], 1);
        if (!next) continue;
        found[t].with_next[axis].add(value, block.target.at(*next)[t]);
        ++found[t].pairs;
        found[t].equal_pairs += value == block.target.at(*next)[t] ? 1 : 0;
      }
      for (int c = 0; c < std::min(block.input.count, kMostExaminedChannels); ++c) {
        found[t].with_input[c].add(value, block.input.at(v)[c]);
        found[t].linearly[c].add(value, block.input.at(v)[c]);
      }
    }
  });
}

constexpr int kValueClasses = 3;

// Makes classes of the first channel of a normalised target: 0 near its mean, 1 below and 2 above.
void classify_values(Block& block) {
  for (int64_t v = 0; v < block.voxels(); ++v) {
    float& value = *block.target.at(v);
    if (!std::isnan(value)) value = value < -0.5F ? 1.0F : value > 0.5F ? 2.0F : 0.0F;
  }
}

// `classes` is the texture of the target once it is made into classes.
Texture texture_of_values(const std::vector<Correlations>& found, const Texture& classes) {
  Texture texture{.lopsidedness = classes.lopsidedness, .anisotropy = classes.anisotropy};
  for (const Correlations& channel : found) {
    for (int axis = 0; axis < 3; ++axis) {
      // A Gaussian signal with this correlation crosses its mean so many times less often than noise does.
      const double run = std::numbers::pi / 2 / std::acos(channel.with_next[axis].value());
      texture.thickness[axis] = std::min(texture.thickness[axis], run);
      for (const Correlation& trend : channel.with_position[axis])
        texture.lopsidedness[axis] = std::max(texture.lopsidedness[axis], std::abs(trend.value()));
    }
    texture.flat = std::max(texture.flat, channel.equal_pairs / std::max(channel.pairs, 1.0));
    // Bins miss an input that is not normalised.
    for (int c = 0; c < kMostExaminedChannels; ++c) {
      texture.explained = std::max(
          {texture.explained, channel.with_input[c].value(), std::pow(channel.linearly[c].value(), 2)});
    }
  }
  return texture;
}

}  // namespace

std::map<int64_t, double> label_shares(std::span<const Volume> volumes) {
  double counted = 0;
  for (const Volume& volume : volumes) counted += static_cast<double>(volume.survey.counted);
  std::map<int64_t, double> shares = label_counts(volumes);
  for (auto& [label, share] : shares) share /= counted;
  return shares;
}

std::vector<size_t> spread_over(std::span<const Volume> volumes, size_t most) {
  std::vector<size_t> usable;
  for (size_t i = 0; i < volumes.size(); ++i) {
    if (volumes[i].survey.counted > 0) usable.push_back(i);
  }
  std::vector<size_t> chosen(std::min(most, usable.size()));
  for (size_t i = 0; i < chosen.size(); ++i)
    chosen[i] = usable[(2 * i + 1) * usable.size() / (2 * chosen.size())];
  return chosen;
}

Box box_to_examine(const Volume& volume, const Config& config, size_t turn, int64_t most_voxels) {
  std::vector<const VoxelSample*> samples;
  for (const auto& [label, sample] : volume.survey.labelled_voxels) {
    if (label != config.data.background_class()) samples.push_back(&sample);
  }
  if (samples.empty()) samples.push_back(&volume.survey.counted_voxels);
  const std::vector<int64_t> voxels = samples[turn % samples.size()]->voxels();
  const Extent centre = volume.position_of(voxels[turn / samples.size() % voxels.size()]);
  const Box& existing = volume.survey.existing;
  Box box{.extent = patch_within({&existing.extent, 1}, most_voxels)};
  for (int axis = 0; axis < 3; ++axis) {
    box.origin[axis] = std::clamp(centre[axis] - box.extent[axis] / 2, existing.origin[axis],
                                  existing.origin[axis] + existing.extent[axis] - box.extent[axis]);
  }
  return box;
}

Texture texture_of(const Model& model, std::span<const Volume> volumes) {
  constexpr int64_t kBoxValues = 1 << 20;
  constexpr int64_t kAllVoxels = 1 << 22;
  constexpr size_t kLeastBoxes = 12;
  constexpr size_t kMostBoxes = 256;
  const int64_t box_voxels =
      std::max<int64_t>(kBoxValues / (pitch_of(model.inputs) + pitch_of(model.target_channels())) / 2, 4096);
  const int64_t typical = std::min(volumes.front().voxels(), box_voxels);
  const size_t boxes = std::clamp<size_t>(kAllVoxels / typical / 4, kLeastBoxes, kMostBoxes);
  const std::vector<size_t> chosen = spread_over(volumes, boxes);

  const bool regresses = model.config->head() == Head::linear;
  std::vector<ClassProfile> profiles(regresses ? kValueClasses : model.outputs);
  std::vector<Correlations> correlations(regresses ? std::min(model.outputs, kMostExaminedChannels) : 0);
  double deviation = 1e-30;
  Block block;
  for (size_t turn = 0; turn < boxes; ++turn) {
    const Volume& volume = volumes[chosen[turn % chosen.size()]];
    if (turn >= chosen.size() && volume.voxels() <= box_voxels) continue;
    const Box box = box_to_examine(volume, model.config, turn, box_voxels);
    model.read(volume, volume.scaling, box, Parts::target, block);
    deviation = std::max<double>(deviation, volume.values.deviation);
    if (regresses) {
      add_correlations(block, box, volume.survey.existing, correlations);
      if (model.outputs > 1) continue;
      classify_values(block);
      add_profiles(block, 0, profiles);
    } else {
      const bool exclusive = model.config->head() == Head::softmax;
      add_profiles(block, exclusive ? std::optional(model.config->data.background_index()) : std::nullopt,
                   profiles);
    }
  }
  const Texture of_classes = texture_of_classes(
      profiles, regresses ? std::vector<double>(kValueClasses) : class_shares(model, volumes), deviation,
      chosen.size());
  return regresses ? texture_of_values(correlations, of_classes) : of_classes;
}

}  // namespace ag

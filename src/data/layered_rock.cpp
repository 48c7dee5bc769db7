#include "data/layered_rock.h"

#include <algorithm>

#include "base/random.h"
#include "data/formats.h"

namespace ag {
namespace {

constexpr int kFacies = 4;
constexpr int kLogs = 4;
constexpr double kLargestFold = 6;  // voxels up or down
constexpr double kNoise = 1.0;      // in units of a log's spread between facies

struct WellLog {
  std::array<double, kFacies> mean;  // shale, siltstone, sandstone, limestone
  double spread;
};

// Gamma ray (API), density (g/cm3), sonic velocity (km/s) and neutron porosity.
constexpr std::array<WellLog, kLogs> kLogTable{{{{120, 85, 45, 25}, 37},
                                                {{2.45, 2.40, 2.25, 2.65}, 0.14},
                                                {{2.8, 3.9, 3.4, 5.0}, 0.8},
                                                {{0.32, 0.14, 0.24, 0.08}, 0.09}}};

// The facies at each depth of the unfolded rock, in beds 1 to 3 voxels thick.
std::vector<uint8_t> draw_beds(int depth, Random& random) {
  std::vector<uint8_t> column;
  for (int facies = random.below(kFacies); std::ssize(column) < depth;
       facies = (facies + 1 + random.below(kFacies - 1)) % kFacies) {
    column.insert(column.end(), random.pick({1, 1, 2, 3}), static_cast<uint8_t>(facies));
  }
  return column;
}

// How far the beds are pushed down at each (y, x): long gentle waves, shorter across x than along y.
std::vector<double> draw_folds(const Extent& extent, Random& random) {
  constexpr int kWaves = 3;
  constexpr double kTurn = 2 * std::numbers::pi;
  std::vector<double> folds(static_cast<size_t>(extent[1]) * extent[2], kLargestFold);
  for (int wave = 0; wave < kWaves; ++wave) {
    const double along_y = kTurn / random.uniform(200, 500);
    const double along_x = kTurn / random.uniform(80, 200) * random.pick({-1, 1});
    const double phase = random.uniform(0, kTurn);
    auto fold = folds.begin();
    for (int y = 0; y < extent[1]; ++y) {
      for (int x = 0; x < extent[2]; ++x) {
        *fold++ += kLargestFold / kWaves * std::sin(along_y * y + along_x * x + phase);
      }
    }
  }
  return folds;
}

}  // namespace

void write_layered_rock(const std::filesystem::path& file, const Extent& extent, uint64_t seed) {
  Random random{seed};
  const std::vector<uint8_t> beds = draw_beds(extent[0] + 2 * static_cast<int>(kLargestFold) + 1, random);
  const std::vector<double> folds = draw_folds(extent, random);
  std::vector<uint8_t> facies;
  for (int z = 0; z < extent[0]; ++z) {
    for (const double fold : folds) facies.push_back(beds[static_cast<size_t>(z + fold)]);
  }

  // Each line along x was recorded with its own error, so only averaging along y removes that part of the
  // noise.
  std::vector<float> logs;
  for (const WellLog& log : kLogTable) {
    double line_error = 0;
    for (size_t v = 0; v < facies.size(); ++v) {
      if (v % extent[2] == 0) line_error = random.normal();
      logs.push_back(
          static_cast<float>(log.mean[facies[v]] + kNoise * log.spread * (random.normal() + line_error)));
    }
  }

  std::vector<float> porosity(facies.size());
  std::ranges::transform(facies, porosity.begin(),
                         [](uint8_t kind) { return static_cast<float>(kLogTable.back().mean[kind]); });

  const storage::Shape grid(extent.begin(), extent.end());
  const std::unique_ptr<storage::ArraySink> output = create_sink(file, {});
  output->add_whole("raw", {kLogs, extent[0], extent[1], extent[2]}, storage::Number::float32, logs.data());
  output->add_whole("label", grid, storage::Number::uint8, facies.data());
  output->add_whole("porosity", grid, storage::Number::float32, porosity.data());
  output->commit();
}

}  // namespace ag

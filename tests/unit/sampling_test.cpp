#include <set>

#include "compile/loading.h"
#include "data/sampler.h"
#include "device/feeder.h"
#include "support.h"

namespace ag::test {
namespace {

// Its three input channels and its target hold each voxel's position, so a patch shows where it came from.
Block coordinates(const Extent& extent) {
  Block block{.extent = extent, .input = {voxel_count(extent), 3}};
  for (int64_t v = 0; v < block.voxels(); ++v) {
    const std::array position{v / extent[2] / extent[1], v / extent[2] % extent[1], v % extent[2]};
    std::ranges::copy(position, block.input.at(v));
  }
  block.target = block.input;
  return block;
}

Volume surveyed(const Block& block, const Config& config, std::optional<Spacing> spacing = {}) {
  Volume volume{.extent = block.extent,
                .spacing = spacing,
                .values = {0, 40, 5},
                .held = std::make_shared<HeldVolume>(block)};
  volume.survey = survey_of(volume, Sampler::survey_plan(1, config));
  return volume;
}

Config sampling(const Extent& patch, const std::vector<Augment>& augment = {}) {
  return {.train = {.patch = patch, .loss = LossKind::mse, .augment = augment}};
}

struct Loaded {
  Patch patch;
  Block seen;
};

// Runs the start of a training plan on some draws.
std::vector<Loaded> load_draws(Backend& backend, const Block& block, const Config& config, int count,
                               std::optional<Spacing> spacing = {}) {
  const Volume volume = surveyed(block, config, spacing);
  Sampler sampler({&volume, 1}, config, {1, 1, 1});
  Runtime runtime(backend, Network(config.model, 3, 3), Element::fp32);
  Plan plan(runtime, runtime.network().capacity(sampler.largest_grids()), runtime.weights());
  TrainConfig regression = config.train;
  regression.loss = LossKind::mse;  // so that the target is blended as the input is
  auto [input, target] = add_augmented_crop(plan, regression, 3);
  const Program program = plan.compile({&input, &target});
  Feeder feeder(runtime, sampler.most_source_voxels(), 3);
  std::vector<Loaded> draws;
  for (int i = 0; i < count; ++i) {
    const Sampler::Draw draw = sampler.draw(i);
    REQUIRE(voxel_count(draw.patch.source.extent) <= sampler.most_source_voxels());
    Sample sample = feeder.sample(block, draw.patch.source.origin, draw.patch);
    sample.random_key = draw.random_key;
    runtime.set_sample(sample);
    program();
    Block seen = coordinates(draw.patch.grid.extent);
    seen.input.values = runtime.download(input.floats(), std::ssize(seen.input.values));
    seen.target.values = runtime.download(target.floats(), std::ssize(seen.target.values));
    draws.push_back({draw.patch, seen});
  }
  return draws;
}

// How the source position changes with a step along each axis of the patch, from its middle.
std::array<std::array<double, 3>, 3> steps_of(const Block& seen) {
  const Extent& extent = seen.extent;
  const std::array strides{extent[1] * extent[2], extent[2], 1};
  const int middle = extent[0] / 2 * strides[0] + extent[1] / 2 * strides[1] + extent[2] / 2;
  std::array<std::array<double, 3>, 3> steps{};
  for (int i = 0; i < 9; ++i) {
    steps[i / 3][i % 3] = seen.input.at(middle)[i % 3] - seen.input.at(middle - strides[i / 3])[i % 3];
  }
  return steps;
}

}  // namespace

TEST_CASE("each epoch draws every volume once, and patches start on cells and cover the volume") {
  const Config config = sampling({8, 8, 12});
  const std::vector volumes{surveyed(coordinates({9, 21, 3}), config),
                            surveyed(coordinates({4, 30, 8}), config),
                            surveyed(coordinates({1, 6, 43}), config)};
  Sampler sampler(volumes, config, {2, 4, 4});
  std::array<Extent, 3> farthest{};
  for (int64_t epoch = 0; epoch < 40; ++epoch) {
    std::array<int, 3> seen{};
    for (int64_t i = 3 * epoch; i < 3 * epoch + 3; ++i) {
      const Sampler::Draw draw = sampler.draw(i);
      const Box& box = draw.patch.source;
      ++seen.at(draw.volume);
      CHECK(box.origin == Sampler(volumes, config, {2, 4, 4}).draw(i).patch.source.origin);
      CHECK(Extent{box.origin[0] % 2, box.origin[1] % 4, box.origin[2] % 4} == Extent{});
      for (int axis = 0; axis < 3; ++axis) {
        farthest[draw.volume][axis] =
            std::max(farthest[draw.volume][axis], box.origin[axis] + box.extent[axis]);
      }
    }
    CHECK(seen == std::array{1, 1, 1});
  }
  for (size_t i = 0; i < volumes.size(); ++i) CHECK(farthest[i] == volumes[i].extent);
}

TEST_CASE("a batch's volumes are alike in size, and still meet many others") {
  constexpr int kVolumes = 101;
  constexpr int kBatch = 3;
  constexpr int kEpochs = 30;
  Config config = sampling(kWholeVolume);
  config.train.batch = kBatch;
  std::vector<Volume> volumes;
  for (int length = 1; length <= kVolumes; ++length)
    volumes.push_back(surveyed(coordinates({1, 1, length}), config));
  Sampler sampler(volumes, config, {1, 1, 1});
  std::vector<size_t> drawn(kVolumes * kEpochs);
  for (int i = 0; i < std::ssize(drawn); ++i) drawn[i] = sampler.draw(i).volume;
  CHECK(Sampler(volumes, config, {1, 1, 1}).draw(777).volume == drawn[777]);
  for (auto epoch = drawn.begin(); epoch != drawn.end(); epoch += kVolumes) {
    CHECK(std::set(epoch, epoch + kVolumes).size() == kVolumes);
  }
  double spread = 0;
  std::set<size_t> met;
  for (auto batch = drawn.begin(); batch != drawn.end(); batch += kBatch) {
    spread += *std::max_element(batch, batch + kBatch) - *std::min_element(batch, batch + kBatch);
    if (std::count(batch, batch + kBatch, kVolumes / 2) > 0) met.insert(batch, batch + kBatch);
  }
  // Three volumes drawn at random would span half of the sizes.
  CHECK(spread / (drawn.size() / double{kBatch}) < 0.15 * kVolumes);
  CHECK(met.size() > 10);
}

TEST_CASE("patches find sparse labels, and rare foreground as often as asked") {
  Block volume{.extent = {40, 40, 40}, .input = {64000, 1}, .target = {64000, 1}, .labels = {0, 1}};
  const auto share_with = [&](int position, double foreground) {
    Config config{.data = {.classes = {0, 1}, .background = 0},
                  .train = {.patch = Extent{8, 8, 8}, .foreground = foreground}};
    const std::array volumes{surveyed(volume, config)};
    Sampler sampler(volumes, config, {2, 2, 2});
    double hits = 0;
    for (int i = 0; i < 400; ++i) {
      const Box box = sampler.draw(i).patch.source;
      hits += std::ranges::all_of(box.origin,
                                  [&](int origin) { return origin <= position && position < origin + 8; })
                  ? 1
                  : 0;
    }
    return hits / 400;
  };
  volume.target.values[(30 * 40 + 30) * 40 + 30] = 1;
  CHECK(share_with(30, 0) < 0.05);
  CHECK(std::abs(share_with(30, 0.5) - 0.5) < 0.1);
  std::ranges::replace(volume.target.values, 0.0F, NAN);
  CHECK(share_with(30, 0) == 1);
}

TEST_CASE("a patch always holds the one labelled voxel") {
  Random random{9};
  for (int trial = 0; trial < 300; ++trial) {
    Block volume{.extent = {1, 1, 1 + random.below(40)}};
    volume.input = volume.target = {volume.voxels(), 1};
    std::ranges::fill(volume.target.values, NAN);
    const int labelled = random.below(volume.extent[2]);
    volume.target.values[labelled] = 1;
    const Config config =
        sampling({1, 1, 1 + random.below(50)}, std::vector(random.below(2), Augment::shift));
    const Box box = Sampler(std::array{surveyed(volume, config)}, config, {1, 1, random.pick({1, 2, 4, 8})})
                        .draw(trial)
                        .patch.source;
    CHECK((box.origin[2] <= labelled && labelled < box.origin[2] + box.extent[2]));
    CHECK(box.origin[2] + box.extent[2] <= volume.extent[2]);
  }
}

TEST_CASE("flips and turns move whole voxels, and only as asked" * doctest::test_suite("backend")) {
  Block volume = coordinates({9, 10, 11});
  for (const auto& backend : every_backend()) {
    std::set<std::array<std::array<double, 3>, 3>> symmetries;
    for (const auto& [patch, seen] : load_draws(
             *backend, volume, sampling({4, 5, 6}, {Augment::flip_x, Augment::turn}), 60, Spacing{3, 1, 1})) {
      CHECK(seen.input.values == seen.target.values);
      Block source;
      source.crop(volume, patch.source);
      const std::multiset expected(source.input.values.begin(), source.input.values.end());
      CHECK(std::multiset(seen.input.values.begin(), seen.input.values.end()) == expected);
      CHECK(steps_of(seen)[0] == std::array{1.0, 0.0, 0.0});
      symmetries.insert(steps_of(seen));
    }
    CHECK(symmetries.size() == 8);
  }
}

TEST_CASE("rotation and scaling keep shapes in physical space, and never mirror" *
          doctest::test_suite("backend")) {
  Block volume = coordinates({20, 30, 30});
  const Spacing spacing{2, 1, 1};
  for (const auto& backend : every_backend()) {
    int turned = 0;
    for (const auto& [patch, seen] :
         load_draws(*backend, volume, sampling({6, 8, 8}, {Augment::rotate, Augment::scale}), 20, spacing)) {
      const auto steps = steps_of(seen);
      const auto product = [&](int a, int b) {
        double sum = 0;
        for (int axis = 0; axis < 3; ++axis) {
          sum += steps[a][axis] * steps[b][axis] * spacing[axis] * spacing[axis];
        }
        return sum / spacing[a] / spacing[b];
      };
      for (int i = 0; i < 9; ++i) {
        CHECK(std::abs(product(i / 3, i % 3) - (i % 4 == 0 ? product(0, 0) : 0)) < 1e-3);
      }
      CHECK(std::min({steps[0][0], steps[1][1], steps[2][2]}) > 0.7);
      turned += std::abs(steps[1][2]) > 0.01 ? 1 : 0;
    }
    CHECK(turned > 0);
  }
}

TEST_CASE("warps have the sizes that are asked for, and end when they should") {
  Config config = sampling({6, 8, 8}, {Augment::flip_z, Augment::rotate, Augment::scale});
  config.train.rotation = {{70, 0, 0}};
  config.train.zoom = 1.8;
  config.train.warp_chance = 1;
  config.train.warp_until = 0.5;
  const Volume volume = surveyed(coordinates({20, 30, 30}), config);
  Sampler sampler({&volume, 1}, config, {1, 1, 1});
  CHECK_FALSE(sampler.advance_to(0.49));
  double angle = 0;
  double zoom = 0;
  for (int i = 0; i < 300; ++i) {
    const Patch patch = sampler.draw(i).patch;
    const auto& matrix = patch.warp.matrix;
    CHECK((patch.warp.interpolates && matrix[0][1] == 0 && matrix[0][2] == 0));
    CHECK(voxel_count(patch.source.extent) <= sampler.most_source_voxels());
    angle = std::max(angle, std::abs(std::atan2(matrix[2][1], matrix[1][1])) * 180 / std::numbers::pi);
    zoom = std::max<double>(zoom, std::abs(matrix[0][0]));
  }
  CHECK((angle > 65 && angle < 70.01 && zoom > 1.7 && zoom < 1.801));
  CHECK(sampler.advance_to(0.5));
  for (int i = 0; i < 20; ++i) {
    const Warp warp = sampler.draw(i).patch.warp;
    CHECK_FALSE(warp.interpolates);
    CHECK(warp.matrix == decltype(warp.matrix){{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}});
  }
}

TEST_CASE("a warped target stays with its input, and neither takes from outside the mask" *
          doctest::test_suite("backend")) {
  Block volume = coordinates({12, 12, 12});
  for (int64_t v = 0; v < volume.voxels(); ++v) {
    volume.mask.push_back(v % 12 < 6 ? 1 : 0);
    if (!volume.exists(v)) std::fill_n(volume.target.at(v), 3, NAN);
  }
  for (const auto& backend : every_backend()) {
    int bent = 0;
    for (const auto& [patch, seen] :
         load_draws(*backend, volume, sampling(kWholeVolume, {Augment::rotate, Augment::elastic}), 12)) {
      bool together = true;
      for (int64_t v = 0; v < seen.voxels(); ++v) {
        const bool outside = std::isnan(*seen.target.at(v));
        together &=
            seen.input.at(v)[2] <= 5.0001F && seen.input.at(v)[1] == (outside ? 0 : seen.target.at(v)[1]);
      }
      CHECK(together);
      bent += patch.warp.bends && seen.input.at(800)[0] != volume.input.at(800)[0] ? 1 : 0;
    }
    CHECK(bent > 0);
  }
}

TEST_CASE("changes of intensity follow their formulas, and leave the target alone" *
          doctest::test_suite("backend")) {
  const Block volume = coordinates({6, 7, 20});
  const std::vector kinds{Augment::gain, Augment::gamma, Augment::noise, Augment::blur};
  for (const auto& backend : every_backend()) {
    for (const auto& [patch, seen] : load_draws(*backend, volume, sampling(kWholeVolume, kinds), 25)) {
      const Intensity& change = patch.intensity;
      CHECK(seen.target.values == volume.target.values);
      double squares = 0;
      for (int64_t v = 0; v < volume.voxels(); ++v) {
        // Blur leaves a ramp as it is, except at its ends.
        const double x = volume.input.at(v)[2];
        const double blurred = x + (x == 0 ? change.blur : x == 19 ? -change.blur : 0);
        squares += std::pow(
            seen.input.at(v)[2] - (40 * std::pow(blurred / 40, change.gamma) * change.gain + change.offset),
            2);
      }
      CHECK(std::abs(std::sqrt(squares / 840) - change.noise) <= 0.1 * change.noise + 1e-5);
    }
  }
}

}  // namespace ag::test

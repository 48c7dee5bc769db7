#include "kernels/math/scalar.h"
#include "rig.h"
#include "train/schedule.h"

namespace ag::test {

TEST_CASE("the thread count never changes a bit") {
  Random random{4};
  const selftest::Case tried = busy_case({9, 70, 41});
  const Block volume = random_block(tried, random);
  std::vector<std::vector<float>> weights;
  for (const int threads : {1, 2, 5}) {
    const auto cpu = best_cpu(threads);
    Rig rig(*cpu, tried, {&volume, 1}, volume.extent);
    for (int step = 0; step < 2; ++step) {
      rig.add(0);
      rig.training.update(0.01);
    }
    weights.push_back(rig.runtime.read(rig.runtime.weights()));
    CHECK(weights.back() != rig.runtime.network().initial_parameters(5));
    CHECK(weights.back() == weights.front());
  }
}

TEST_CASE("one plan serves volumes of many shapes, and a batch is their mean" *
          doctest::test_suite("backend")) {
  Random random{5};
  std::vector<Block> volumes;
  for (const Extent& extent : {Extent{7, 9, 8}, Extent{1, 5, 3}, Extent{4, 1, 30}}) {
    selftest::Case shaped = busy_case(extent);
    shaped.masked = volumes.size() != 1;
    volumes.push_back(random_block(shaped, random));
  }
  for (const auto& backend : every_backend()) {
    selftest::Case tried = busy_case({});
    Rig shared(*backend, tried, volumes, volumes[0].extent);
    std::vector<float> mean(shared.runtime.network().parameter_count());
    for (size_t i = 0; i < volumes.size(); ++i) {
      const std::vector<float> alone = Rig(*backend, tried, volumes, volumes[i].extent).gradient_of(i);
      CHECK(largest_difference(shared.gradient_of(i), alone) < 1e-6);
      for (size_t k = 0; k < mean.size(); ++k) mean[k] += alone[k] / 3;
    }
    tried.config.train.batch = 3;
    Rig batched(*backend, tried, volumes, volumes[0].extent);
    for (size_t i = 0; i < volumes.size(); ++i) batched.add(i, i == 0);
    CHECK(largest_difference(batched.runtime.read(batched.training.gradient()), mean) < 1e-6);
  }
}

TEST_CASE("nothing changes after a non-finite loss" * doctest::test_suite("backend")) {
  Random random{6};
  const selftest::Case tried = busy_case({3, 4, 5});
  std::vector volumes{random_block(tried, random), random_block(tried, random)};
  std::ranges::fill(volumes[1].input.values, INFINITY);
  for (const auto& backend : every_backend()) {
    Rig rig(*backend, tried, volumes, volumes[0].extent);
    std::vector<std::vector<float>> weights;
    for (const size_t volume : {0, 0, 1, 0}) {
      rig.add(volume);
      rig.training.update(0.01);
      weights.push_back(rig.runtime.read(rig.runtime.weights()));
    }
    const std::vector<double> losses = rig.training.take_losses();
    CHECK((std::isfinite(losses[1]) && std::isnan(losses[2]) && std::isnan(losses[3])));
    CHECK(weights[3] == weights[1]);
    CHECK(rig.runtime.read(rig.training.last_good_weights()) == weights[0]);
  }
}

TEST_CASE("a sample with nothing counted has no loss and no gradient" * doctest::test_suite("backend")) {
  Random random{7};
  const selftest::Case tried = busy_case({3, 4, 5});
  Block volume = random_block(tried, random);
  std::ranges::fill(volume.target.values, NAN);
  for (const auto& backend : every_backend()) {
    Rig rig(*backend, tried, {&volume, 1}, volume.extent);
    CHECK(rig.gradient_of(0) == std::vector<float>(rig.runtime.network().parameter_count()));
    rig.training.update(0.01);
    CHECK(rig.training.take_losses() == std::vector{0.0});
  }
}

TEST_CASE("dropout keeps its share, scales the rest, and differs by key, stream and position") {
  constexpr int kDraws = 100000;
  const uint64_t key = 1;
  const uint64_t next_key = 2;
  const Dropout dropout{&key, 1, 0.25F};
  std::array<double, 5> kept{};
  for (int64_t i = 0; i < kDraws; ++i) {
    const float factor = scalar::dropout_factor(dropout, i);
    if (factor == 0) continue;
    REQUIRE(factor == 1 / 0.75F);
    kept[0] += 1;
    kept[1] += scalar::dropout_factor({&next_key, 1, 0.25F}, i) > 0 ? 1 : 0;
    kept[2] += scalar::dropout_factor({&key, 2, 0.25F}, i) > 0 ? 1 : 0;
    kept[3] += scalar::dropout_factor(dropout, i + 16) > 0 ? 1 : 0;
    kept[4] += scalar::dropout_factor(dropout, i + (int64_t{1} << 32)) > 0 ? 1 : 0;
  }
  CHECK(std::abs(kept[0] / kDraws - 0.75) < 0.006);
  for (size_t other = 1; other < kept.size(); ++other) CHECK(std::abs(kept[other] / kept[0] - 0.75) < 0.007);
}

TEST_CASE("schedules warm up and decay, and a constant one does neither") {
  TrainConfig config{.learning_rate = 2, .schedule = Schedule::constant};
  CHECK(learning_rate_at(config, 0, 0.01) == 2);
  config.schedule = Schedule::cosine;
  CHECK(learning_rate_at(config, 0, 0.01) == doctest::Approx(0.4));
  CHECK(learning_rate_at(config, 0.525, 0.535) == doctest::Approx(1));
  CHECK(learning_rate_at(config, 0, 1) == 2);
  config.schedule = Schedule::polynomial;
  CHECK(learning_rate_at(config, 0.525, 0.535) == doctest::Approx(2 * std::pow(0.5, 0.9)));
}

}  // namespace ag::test

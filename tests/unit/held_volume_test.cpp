

#include "base/pack.h"
#include "base/parallel.h"
#include "data/labels.h"
#include "data/tiles.h"
#include "storage/memory_container.h"
#include "support.h"

namespace ag::test {
namespace {

template <class T>
bool have_same_bits(const std::vector<T>& a, const std::vector<T>& b) {
  return std::ranges::equal(std::as_bytes(std::span(a)), std::as_bytes(std::span(b)));
}

Box random_box_in(const Extent& volume, Random& random) {
  Box box;
  for (int axis = 0; axis < 3; ++axis) {
    box.extent[axis] = 1 + random.below(volume[axis]);
    box.origin[axis] = random.below(volume[axis] - box.extent[axis] + 1);
  }
  return box;
}

// Several pieces, whose channels are flags, small and large integers and noise in turn. Only some voxels of
// one box exist.
struct MaskedArrays {
  MaskedArrays(int channels, bool is_masked, Random& random)
      : extent{2 + 24 / channels, 110 + random.below(20), 110 + random.below(20)},
        raw(channels * voxel_count(extent)) {
    const Box inner = is_masked ? random_box_in(extent, random) : Box{.extent = extent};
    const double density = is_masked ? random.pick({1.0, 0.9, 0.01}) : 1;
    const int first_kind = random.below(4);
    for (int64_t v = 0; v < voxel_count(extent); ++v) {
      const Box voxel = Partition{extent, {1, 1, 1}}.at(v);
      mask.push_back(voxel_count(common_part(voxel, inner).extent) > 0 && random.chance(density) ? 1 : 0);
      if (mask.back() != 0) existing = hull(existing, voxel);
      const int64_t highest = 7 - v / 50'000;
      label.push_back(random.chance(0.1) ? NAN : static_cast<float>(highest - random.below(3)));
      for (int c = 0; c < channels; ++c) {
        const std::array<double, 4> kinds{v % 70'000 < 900 ? 1.0 : 0.0, random.below(256) - 100.0,
                                          random.below(4000) - 1000.0, 1e6 + random.uniform()};
        raw[c * voxel_count(extent) + v] = kinds[(first_kind + c) % 4];
      }
    }
  }

  Volume volume(const Config& config) {
    const storage::Shape shape{extent[0], extent[1], extent[2]};
    storage::MemoryContainer arrays("volume");
    arrays.add("raw", {.first = raw.data(),
                       .type = {storage::Number::float64},
                       .shape = {std::ssize(raw) / voxel_count(extent), extent[0], extent[1], extent[2]}});
    arrays.add("label", {.first = label.data(), .type = {storage::Number::float32}, .shape = shape});
    arrays.add("mask", {.first = mask.data(), .type = {storage::Number::uint8}, .shape = shape});
    return volume_of(std::make_shared<const VolumeFile>(arrays, Reading{config, cache, true}), 0,
                     config.data);
  }

  Extent extent;
  Box existing;
  std::vector<double> raw;
  std::vector<float> label;
  std::vector<uint8_t> mask;
  storage::BlockCache cache{0};
};

Config config_to_hold(bool is_masked, bool regresses) {
  Config config;
  config.data.mask = is_masked ? "mask" : "";
  config.data.task = regresses ? Task::regress : Task::classify;
  config.train.loss = regresses ? LossKind::mse : LossKind::cross_entropy;
  return config;
}

TEST_CASE("a narrow array gives back every bit, and takes no more than the values' own type") {
  struct Kind {
    const char* name;
    size_t bytes;
    std::function<double(int)> value_at;
    NarrowArray::Levels levels;
  };
  const auto packed = [](int i) { return (i * 61 % 65535 - 32767) * -0.0017 + 273.15; };
  const std::vector<Kind> kinds{
      {"constant", 0, [](int /*i*/) { return 0.1; }},
      {"absent", 0, [](int /*i*/) { return NAN; }},
      {"int8", 1, [](int i) { return i % 256 - 128; }},
      {"255 labels and gaps", 1, [](int i) { return i % 256 == 255 ? NAN : i % 256; }},
      {"256 labels and gaps", 2, [](int i) { return i % 257 == 256 ? NAN : i % 257; }},
      {"uint16", 2, [](int i) { return i == 1 ? 65535 : i; }},
      {"packed int16 with gaps", 2, [&](int i) { return i % 9 == 0 ? NAN : packed(i); }, {-0.0017, 273.15}},
      {"float16", 2, [](int i) { return static_cast<double>(storage::Half(std::sin(0.1F * i))); }},
      {"both zeros", 2, [](int i) { return i == 1500 ? -0.0 : 0.0; }},
      {"whole but for the last", 4, [](int i) { return i == 1999 ? 0.1F : i % 2; }},
      {"int32", 4, [](int i) { return i % 2 == 0 ? INT32_MIN + i : INT32_MAX - i + 1; }},
      {"float64", 8, [](int i) { return 1e140 * std::sin(i); }}};
  for (const Kind& kind : kinds) {
    INFO(std::string(kind.name));
    std::vector<double> values(2000);
    for (int i = 0; i < std::ssize(values); ++i) values[i] = kind.value_at(i);
    const NarrowArray array(std::span<const double>(values), kind.levels);
    std::vector<double> kept(values.size());
    array.visit([&](const auto& form) {
      for (size_t i = 0; i < kept.size(); ++i) kept[i] = form[i];
    });
    CHECK(have_same_bits(kept, values));
    CHECK(array.bytes() == kind.bytes * values.size());
  }
}

TEST_CASE("a held volume gives any box as its file does, as it is and as a model sees it") {
  const ThreadScope threads(2);
  for (uint64_t seed = 0; seed < 12; ++seed) {
    INFO(seed);
    Random random{seed};
    const int channels = std::array{1, 3, 11}[seed % 3];
    const bool is_masked = seed % 4 != 0;
    const Config config = config_to_hold(is_masked, /*regresses=*/seed >= 6);
    MaskedArrays arrays(channels, is_masked, random);
    const Volume in_file = arrays.volume(config);
    const auto held = std::make_shared<HeldVolume>(*in_file.open());
    survey_of(in_file, {.head = config.head(),
                        .with_target = true,
                        .watch = [&](const Box& /*piece*/, const Box& part, const Block& block) {
                          held->add(part.origin, block);
                        }});
    Scaling input;
    for (int c = 0; c < channels; ++c) {
      input.add_channel(random.pick({0.3, 1e6}), random.uniform(0.1, 50));
      input.bounds.push_back({-3, 2});
    }
    Scaling target;
    std::vector<int64_t> classes;
    if (config.head() == Head::linear) target.add_channel(2.2, 0.7);
    for (int label = 9; config.head() == Head::softmax && label > -9; --label) classes.push_back(label);

    Block found;  // is used again, as in training
    for (int trial = 0; trial < 6; ++trial) {
      const Box box = trial == 0 ? Box{.extent = in_file.extent} : random_box_in(in_file.extent, random);
      const Precision precision = trial % 2 == 0 ? Precision::full : Precision::float32;
      Block expected;
      in_file.read(box, Parts::target, expected, precision);
      const auto check_same = [&] {
        CHECK(have_same_bits(found.input.values, expected.input.values));
        CHECK(have_same_bits(found.input.unrounded, expected.input.unrounded));
        CHECK(have_same_bits(found.target.values, expected.target.values));
        CHECK(have_same_bits(found.mask, expected.mask));
      };
      held->read(box, Parts::target, found, precision);
      for (Block* block : {&found, &expected}) {
        if (!classes.empty()) use_classes(*block, classes, "");
      }
      check_same();
      rescale(expected, expected.input, input);
      rescale(expected, expected.target, target);
      held->read(box, Parts::target, found, {input, target, classes, precision});
      check_same();
    }
  }
}

TEST_CASE("a survey that skips what is outside the mask finds what one that reads everything does") {
  for (uint64_t seed = 0; seed < 6; ++seed) {
    INFO(seed);
    Random random{seed, 1};
    MaskedArrays arrays(std::array{1, 3, 11}[seed % 3], /*is_masked=*/true, random);
    const auto surveyed = [&](bool is_masked) {
      const Config config = config_to_hold(is_masked, /*regresses=*/seed % 2 == 0);
      return survey_of(arrays.volume(config), {.head = config.head(),
                                               .with_target = true,
                                               .with_peak = true,
                                               .sampled_voxels = 20,
                                               .with_distributions = true});
    };
    const Survey skipping = surveyed(true);
    CHECK(skipping.existing.origin == arrays.existing.origin);
    CHECK(skipping.existing.extent == arrays.existing.extent);

    // A missing input takes a voxel out of the mask too, but only reading shows it.
    for (size_t v = 0; v < arrays.mask.size(); ++v) {
      if (arrays.mask[v] == 0) arrays.raw[v] = NAN;
    }
    const Survey reading = surveyed(false);
    const auto findings = [](const Survey& survey) {
      return pack(std::tuple(survey.existing, survey.peak, survey.input_digest, survey.target_digest,
                             survey.counted, survey.input, survey.target, survey.label_counts,
                             survey.counted_voxels.voxels(), survey.input_distributions.front().quantiles));
    };
    CHECK((findings(skipping) == findings(reading)));
  }
}

}  // namespace
}  // namespace ag::test

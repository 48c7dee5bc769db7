#include "data/resampling.h"

#include "report/slices.h"
#include "support.h"

namespace ag::test {
namespace {

Block resampled(const Block& whole, const Resampling& resampling, Head head, const Box& box) {
  Block block;
  read_resampled(resampling, head, box, block, [&](const Box& part, Block& out) { out.crop(whole, part); });
  return block;
}

// With a label from label_at(position) at each voxel.
template <class LabelAt>
Block resampled_labels(const Resampling& resampling, const LabelAt& label_at) {
  const int64_t voxels = voxel_count(resampling.from);
  Block whole{.extent = resampling.from, .input = {voxels, 1}, .target = {voxels, 1}};
  float* label = whole.target.at(0);
  for_each_position({.extent = whole.extent}, [&](const Extent& position) { *label++ = label_at(position); });
  return resampled(whole, resampling, Head::softmax, {.extent = resampling.to});
}

bool have_same_values(const Channels& a, const Channels& b) {
  return std::ranges::equal(a.values, b.values,
                            [](float x, float y) { return x == y || (std::isnan(x) && std::isnan(y)); });
}

}  // namespace

TEST_CASE("a resampled box is that of the whole volume, to the bit, and keeps to the mask") {
  for (uint64_t seed = 0; seed < 150; ++seed) {
    INFO(seed);
    Random random{seed};
    Resampling resampling;
    Box box;
    for (int axis = 0; axis < 3; ++axis) {
      // Some volumes are so large that they are read in pieces.
      const int from = resampling.from[axis] = seed % 25 == 0 ? 48 : 1 + random.below(14);
      const int to = resampling.to[axis] = random.chance(0.25) ? from : 1 + random.below(20);
      resampling.periodic[axis] = random.chance(0.4);
      box.origin[axis] = random.below(to);
      box.extent[axis] = 1 + random.below(to - box.origin[axis]);
    }
    selftest::Case tried{.inputs = random.pick({1, 2, 3, 9}), .outputs = 3};
    tried.config.train.loss = seed % 2 == 0 ? LossKind::cross_entropy : LossKind::mse;
    tried.extent = resampling.from;
    tried.masked = seed % 3 == 0;
    const Head head = tried.config.head();
    const Block source = random_block(tried, random);

    const Block whole = resampled(source, resampling, head, {.extent = resampling.to});
    const Block part = resampled(source, resampling, head, box);
    Block expected;
    expected.crop(whole, box);
    CHECK(have_same_values(part.input, expected.input));
    CHECK(have_same_values(part.target, expected.target));
    CHECK(part.mask == expected.mask);

    std::vector<float> outputs(whole.voxels());
    bool targets_follow_mask = true;
    for (int64_t v = 0; v < whole.voxels(); ++v) {
      outputs[v] = whole.exists(v) ? 5 : NAN;
      targets_follow_mask &=
          whole.exists(v) ? head != Head::linear || whole.is_counted(v) : !whole.is_counted(v);
    }
    CHECK(targets_follow_mask);
    const Box file{.extent = resampling.from};
    std::vector<float> returned(source.voxels());
    OutputsOnFile(resampling, file, 1, [&](const Box& /*all*/) { return outputs; }).fill(file, returned);
    for (int64_t v = 0; v < source.voxels(); ++v) returned[v] = source.exists(v) ? returned[v] : 5;
    CHECK(largest_difference(returned, std::vector<float>(returned.size(), 5)) < 1e-5);
  }
}

TEST_CASE("a sheet of labels one voxel thick survives any shrinking, where it was") {
  for (const int to : {45, 30, 20, 17, 6}) {
    for (int axis = 0; axis < 3; ++axis) {
      for (int place = 0; place < 60; ++place) {
        for (const float around : {0.0F, NAN}) {
          Resampling resampling{{4, 4, 4}, {2, 2, 2}};
          resampling.from[axis] = 60;
          resampling.to[axis] = to;
          const Block block =
              resampled_labels(resampling, [&](const Extent& at) { return at[axis] == place ? 1 : around; });
          std::vector<double> distances;
          for_each_position({.extent = block.extent}, [&](const Extent& at) {
            if (*block.target.at(index_in({.extent = block.extent}, at)) == 1)
              distances.push_back(std::abs(at[axis] + 0.5 - (place + 0.5) * to / 60));
          });
          REQUIRE(distances.size() == 4);
          CHECK(std::ranges::max(distances) <= 0.5 + 1e-9);
        }
      }
    }
  }
}

TEST_CASE("balls of a label keep their volume and their centre, on average") {
  constexpr int kLength = 48;
  constexpr int kBalls = 24;
  for (const int to : {16, 24, 35, 64}) {
    INFO(to);
    Random random{7};
    const double voxel = double{kLength} / to;
    double growth = 0;
    double shift = 0;
    for (int ball = 0; ball < kBalls; ++ball) {
      const std::array centre{random.uniform(16, 32), random.uniform(16, 32), random.uniform(16, 32)};
      const double radius = random.uniform(9, 14);
      const Block block =
          resampled_labels({{kLength, kLength, kLength}, {to, to, to}}, [&](const Extent& at) {
            return std::hypot(at[0] + 0.5 - centre[0], at[1] + 0.5 - centre[1], at[2] + 0.5 - centre[2]) <
                   radius;
          });
      double voxels = 0;
      double offsets = 0;
      const float* label = block.target.at(0);
      for_each_position({.extent = block.extent}, [&](const Extent& at) {
        for (int axis = 0; axis < 3; ++axis)
          offsets += *label * ((at[axis] + 0.5) * voxel - centre[axis]) / 3;
        voxels += *label++;
      });
      growth += voxels * std::pow(voxel / radius, 3) / (4 * std::numbers::pi / 3) / kBalls;
      shift += offsets / voxels / kBalls;
    }
    CHECK(std::abs(growth - 1) < 0.02);
    // Always taking the same side of a face would shift them by 0.5.
    CHECK(std::abs(shift) < 0.1);
  }
}

}  // namespace ag::test

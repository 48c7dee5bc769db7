#include "planner/planner.h"

#include "base/random.h"
#include "config/reader.h"
#include "config/writer.h"
#include "data/tiles.h"
#include "support.h"

namespace ag::test {
namespace {

ConfigRequest planner_request(const std::vector<std::string>& overrides,
                              const std::string& task = "classify") {
  return parse_request("[data]\ntrain = 'a.h5'\ntask = '" + task + "'", "/c.toml", overrides,
                       ConfigUse::train);
}

DataFacts facts_with(const Extent& extent, const Spacing& spacing) {
  return {.inputs = 1,
          .outputs = 3,
          .spacing = spacing,
          .typical = extent,
          .largest = extent,
          .voxels = 20 * static_cast<double>(voxel_count(extent))};
}

DataFacts random_facts(Random& random) {
  DataFacts facts = facts_with({}, {});
  facts.inputs = random.pick({1, 3, 11, 900});
  facts.outputs = random.pick({2, 5, 255});
  for (int axis = 0; axis < 3; ++axis) {
    facts.typical[axis] = random.pick({1, 2, 9, 40, 300, 5000});
    facts.largest[axis] = facts.typical[axis] * random.pick({1, 1, 2});
    (*facts.spacing)[axis] = random.pick({1.0, 1.0, 1.6, 12.0});
    facts.object[axis] = 1 + random.below(facts.typical[axis]);
    facts.texture.thickness[axis] = random.pick({1.5, 4.0, 100.0});
  }
  facts.voxels = static_cast<double>(voxel_count(facts.typical));
  facts.texture.explained = random.pick({0.0, 0.9});
  return facts;
}

constexpr Throughput kLaptop{1e11, 2e11};

}  // namespace

TEST_CASE("any data gets a valid plan of bounded size, which plans to itself") {
  Random random{1};
  for (int round = 0; round < 300; ++round) {
    const DataFacts facts = random_facts(random);
    const auto length = random.pick<std::vector<std::string>>(
        {{}, {"train.steps=0"}, {"train.steps=1e6"}, {"train.max_seconds=0.01"}, {"train.max_seconds=600"}});
    const Config config =
        plan_run(planner_request(length, random.pick({"classify", "regress"})), facts, kLaptop, 1).config;
    const std::string text = format_config(config, "/");
    CAPTURE(text);
    // The patch is one of the model's grid, which may be coarser than the files'.
    Extent factor{};
    for (int axis = 0; axis < 3; ++axis)
      factor[axis] = static_cast<int>(std::lround((*config.model.spacing)[axis] / (*facts.spacing)[axis]));
    CHECK(voxel_count(clipped(*config.train.patch, facts.coarsened(factor).typical)) <= 4'000'000);
    const ConfigRequest again = parse_request(text, "/c.toml", {}, ConfigUse::train);
    CHECK(format_config(plan_run(again, facts, {1, 1}, 1).config, "/") == text);
  }
}

TEST_CASE("with steps, the device has no part in the plan") {
  Random random{2};
  for (int round = 0; round < 100; ++round) {
    const DataFacts facts = random_facts(random);
    const ConfigRequest request = planner_request({random.pick({"train.steps=300", "train.steps=50000"})});
    CHECK(format_config(plan_run(request, facts, {1e9, 1e9}, 1).config, "/") ==
          format_config(plan_run(request, facts, {1e13, 4e13}, 1).config, "/"));
  }
}

TEST_CASE("more time never gets a smaller network") {
  const DataFacts facts = facts_with({200, 200, 200}, kUnitCubes);
  std::vector<int64_t> sizes;
  for (const char* seconds : {"5", "60", "600", "36000"}) {
    const ConfigRequest request = planner_request({std::string("train.max_seconds=") + seconds});
    sizes.push_back(Network(plan_run(request, facts, kLaptop, 1).config.model, 1, 3).parameter_count());
  }
  CHECK(std::ranges::is_sorted(sizes));
  CHECK(sizes.back() > 4 * sizes.front());
}

TEST_CASE("large, thick objects get a coarser spacing, unless a class is thin") {
  DataFacts facts = facts_with({400, 400, 400}, kUnitCubes);
  facts.object = {150, 150, 150};
  facts.texture.thickness = {40, 40, 40};
  CHECK(plan_run(planner_request({}), facts, kLaptop, 1).config.model.spacing == Spacing{4, 4, 4});
  DataFacts scribbled = facts;
  scribbled.texture.is_sure = {};
  CHECK(plan_run(planner_request({}), scribbled, kLaptop, 1).config.model.spacing == kUnitCubes);
  facts.texture.thickness[1] = 5;
  CHECK(plan_run(planner_request({}), facts, kLaptop, 1).config.model.spacing == kUnitCubes);
}

TEST_CASE("a tiny volume is seen whole, and an image's patch is square whatever its z spacing") {
  const Config tiny = plan_run(planner_request({}), facts_with({7, 7, 7}, kUnitCubes), kLaptop, 1).config;
  CHECK(std::ranges::min(Network(tiny.model, 1, 3).reach()) >= 6);
  const Extent patch =
      *plan_run(planner_request({}), facts_with({1, 1024, 1024}, {1, 30, 30}), kLaptop, 1).config.train.patch;
  CHECK(std::abs(patch[1] - patch[2]) <= patch[1] / 8);
}

TEST_CASE("steps that the time limit will not allow do not enlarge the network") {
  const DataFacts facts = facts_with({64, 64, 64}, kUnitCubes);
  const auto widths = [&](const std::vector<std::string>& length) {
    return plan_run(planner_request(length), facts, kLaptop, 1).config.model.channels;
  };
  CHECK(widths({"train.steps=1e6", "train.max_seconds=2"}) == widths({"train.max_seconds=2"}));
}

TEST_CASE("a gcn's patch is at most a million voxels of every volume") {
  DataFacts facts = facts_with({8, 8, 8}, kUnitCubes);
  facts.extents = {{8, 8, 8}, {8, 8, 8}, {150, 150, 150}};
  CHECK(plan_run(planner_request({"model.architecture=gcn"}), facts, kLaptop, 1).config.train.patch ==
        Extent{96, 104, 104});
}

TEST_CASE("a network reaches across no more thick slices than its patches have") {
  const Config config =
      plan_run(planner_request({}), facts_with({40, 900, 900}, {12, 1, 1}), kLaptop, 1).config;
  const int reach = Network(config.model, 1, 3).reach()[0];
  CHECK(reach >= 1);
  CHECK(reach < (*config.train.patch)[0]);
}

TEST_CASE("a tiny data set gets residual stages, and a large one plain stages") {
  const auto stage = [](const Extent& extent) {
    return plan_run(planner_request({}), facts_with(extent, kUnitCubes), kLaptop, 1).config.model.stage;
  };
  CHECK(stage({12, 12, 12}) == StageKind::residual);
  CHECK(stage({64, 64, 64}) == StageKind::plain);
}

TEST_CASE("coarsening follows the spacing, and spares short axes") {
  const auto coarsening = [](const Extent& extent, const Spacing& spacing) {
    const ConfigRequest request =
        planner_request({"model.architecture=multigrid", "model.channels=[1,1,1,1]", "train.patch=whole"});
    return plan_run(request, facts_with(extent, spacing), kLaptop, 1).config.model.coarsening;
  };
  using Factors = std::vector<Extent>;
  CHECK(coarsening({64, 64, 64}, {1, 1, 1.2}) == Factors{{2, 2, 2}, {2, 2, 2}, {2, 2, 2}});
  CHECK(coarsening({64, 64, 64}, {4, 1, 1}) == Factors{{1, 2, 2}, {1, 2, 2}, {2, 2, 2}});
  CHECK(coarsening({5, 32, 1}, {1, 1, 1}) == Factors{{1, 2, 1}, {1, 2, 1}, {2, 1, 1}});
}

}  // namespace ag::test

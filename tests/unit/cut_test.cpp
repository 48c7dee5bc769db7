#include "compile/inference.h"
#include "graph/nodes/add.h"
#include "graph/nodes/convolve.h"
#include "graph/nodes/prolong.h"
#include "graph/nodes/restrict.h"
#include "planner/cut_cost.h"
#include "selftest/guarded_backend.h"
#include "support.h"

namespace ag::test {
namespace {

selftest::Case cut_case(Random& random) {
  selftest::Case tried{.inputs = 2, .outputs = 2, .masked = random.chance(0.5)};
  ModelConfig& model = tried.config.model = {.architecture = Architecture::multigrid,
                                             .channels = {3, 5, 17, 4},
                                             .depth = random.pick({1, 1, 2}),
                                             .self = SelfTerm::root,
                                             .norm = random.pick({Norm::symmetric, Norm::none})};
  for (int level = 1; level < 4; ++level) {
    for (int& factor : model.coarsening.emplace_back()) factor = random.pick({1, 2, 2, 2});
  }
  for (Boundary& boundary : model.boundary)
    boundary = random.chance(0.3) ? Boundary::periodic : Boundary::open;
  tried.extent = {1 + random.below(3), 1 + random.below(12), 40 + random.below(120)};
  std::swap(tried.extent[2], tried.extent[random.below(3)]);
  return tried;
}

// With random biases, so that voxels outside the mask are not simply zero.
std::vector<float> busy_parameters(const Network& network, Random& random) {
  std::vector<float> parameters = network.initial_parameters(1);
  for (const Layer& layer : network.layers())
    std::generate_n(parameters.begin() + layer.bias_offset(), layer.outputs,
                    [&] { return random.normal() / 4; });
  return parameters;
}

// The second output over the volume's mask, and zero outside it. Without a cut, it takes one pass.
std::vector<float> predict_in_tiles(Runtime& runtime, const std::optional<CutNetwork>& cut,
                                    const Block& block, const CoarseTiles& first, const Extent& size) {
  const Extent& volume = block.extent;
  const Tiling tiling = tiling_of(cut ? cut->up : runtime.network());
  const Partition boxes{volume, cut ? size : volume};
  TileCapacity capacity;
  if (cut) {
    raise_to_fit(capacity, *cut, tiling.periodic, first, boxes);
  } else {
    capacity.whole = tile_capacity(runtime.network(), tiling, boxes);
  }
  TilePrograms<Prediction> programs(runtime, cut, capacity, runtime.weights(),
                                    Prediction::Form{.head = Head::linear, .trimmed = cut.has_value()});
  Feeder feeder(runtime, capacity.largest_window(), 0);
  const CoarseJob job{.element = runtime.element(),
                      .volume = volume,
                      .periodic = tiling.periodic,
                      .mirrored = {},
                      .tiles = first,
                      .workers = 1,
                      .threads = 1,
                      .read = [&](const Box& box, Block& part) { part.crop(block, box); },
                      .compute = [&](const CoarseJob::Task& task) { task(programs.coarse(), feeder); }};
  const CellArray coarse = cut ? run_coarse_passes(*cut, job, {}, {}) : CellArray();
  std::vector<float> values(block.voxels());
  Block window;
  for (int64_t i = 0; i < boxes.count(); ++i) {
    const Tile tile = tiling.around(boxes.at(i), volume);
    read_window(tile, volume, {}, window, job.read);
    Prediction& prediction = programs.last_for(tile, coarse);
    const Box computed = prediction.run(feeder.sample(window, {}, tile));
    copy_box(prediction.plane(1).data(), computed.extent, within(tile.kept, computed), values.data(), volume,
             boxes.at(i).origin, 1);
  }
  for (int64_t v = 0; v < block.voxels(); ++v) values[v] = block.exists(v) ? values[v] : 0;
  return values;
}

}  // namespace

// Every buffer starts as NaN, so a part that reads what no pass has written spoils the result.
TEST_CASE("a cut network in tiles gives the bits of one pass" * doctest::test_suite("backend")) {
  const std::unique_ptr<Backend> backend = std::move(every_backend().front());
  Random random{5};
  for (int trial = 0; trial < (backend->shares_host_memory() ? 120 : 3); ++trial) {
    const selftest::Case tried = cut_case(random);
    Block block = random_block(tried, random);
    block.target = {};
    // Whole cells are missing too.
    if (tried.masked) std::fill_n(block.mask.begin() + block.voxels() / 2, block.voxels() / 3, 0);
    const Network network(tried.config.model, tried.inputs, tried.outputs);
    const std::optional<CutNetwork> cut = cut_at(network, 1 + random.below(3));
    REQUIRE(cut);
    const int most_tiles = backend->shares_host_memory() ? 6 : 2;
    const auto random_size = [&](Extent whole, const Extent& step) {
      for (int axis = 0; axis < 3; ++axis) {
        const int tiles =
            whole[axis] > 12 ? 2 + random.below(most_tiles - 1) : 1 + random.below(most_tiles / 2);
        whole[axis] = round_up(ceil_div(whole[axis], tiles), step[axis]);
      }
      return whole;
    };
    const CoarseTiles first{random_size(tried.extent, cut->cell()),
                            random_size(cut->cells_in(tried.extent), {1, 1, 1})};
    const Extent size = random_size(tried.extent, {1, 1, 1});
    // Sums of scaled neighbours round differently from place to place in a grid, with or without a cut.
    const bool is_scaled = tried.config.model.norm != Norm::none;
    const bool rounds = !is_scaled && random.chance(0.6) && backend->computes_in(Element::bf16);
    const Element element = rounds ? Element::bf16 : Element::fp32;
    const std::vector<float> parameters = busy_parameters(network, random);
    const auto results = [&](const std::optional<CutNetwork>& through) {
      selftest::GuardedBackend guarded(*backend);
      Runtime runtime(guarded, network, element);
      runtime.write(runtime.weights(), parameters);
      std::vector<float> values = predict_in_tiles(runtime, through, block, first, size);
      CHECK(guarded.intact());
      return values;
    };
    REQUIRE_MESSAGE(largest_difference(results(cut), results({})) <= (is_scaled ? 2e-5 : 0),
                    tried.describe());
  }
}

TEST_CASE("a cut lies at the narrowest tensors, and needs one way down and one way up") {
  const ModelConfig model{.architecture = Architecture::multigrid};
  const auto network_with = [&](int cycles) {
    Graph graph;
    const auto apply = [&](const Layer& layer, NodeId x) {
      return graph.add(nodes::Convolve(graph.add_layer(layer)), {x});
    };
    NodeId fine = apply(Layer::stencil(model, 1, 32), graph.add_input(1));
    for (int cycle = 0; cycle < cycles; ++cycle) {
      NodeId coarse = apply(Layer::pointwise(model, 32, 8), graph.add(nodes::Restrict({2, 2, 2}), {fine}));
      coarse = apply(Layer::pointwise(model, 4, 32), apply(Layer::stencil(model, 8, 4), coarse));
      fine = graph.add(nodes::Add(), {graph.add(nodes::Prolong({2, 2, 2}), {coarse}), fine});
    }
    graph.outputs = {fine};
    return Network(model, graph);
  };
  const std::optional<CutNetwork> cut = cut_at(network_with(1), 1);
  REQUIRE(cut);
  CHECK(cut->coarse.inputs() == 8);
  CHECK(cut->coarse.outputs() == 4);
  CHECK(cut->up.reach() == cut->down.reach());
  CHECK(cut->up.reach()[0] < network_with(1).reach()[0]);
  CHECK_FALSE(cut_at(network_with(1), 2));
  CHECK_FALSE(cut_at(network_with(2), 1));
}

}  // namespace ag::test

#include "planner/planner.h"

#include <fmt/ranges.h>

#include "base/limits.h"
#include "base/text.h"
#include "config/writer.h"
#include "data/augment.h"
#include "data/tiles.h"
#include "planner/augmentation.h"
#include "planner/coarsening.h"
#include "planner/patch_shape.h"

namespace ag {
namespace {

// Networks and patches grow together, and each size is worth its cost only once a run has enough steps of it.
struct Size {
  std::array<int, 4> widths;  // the last serves all further levels
  int depth;
  int64_t cells;            // of the first level, in a patch
  double folded_thickness;  // the least along an axis that the stem folds
  double least_steps;
};

constexpr std::array kSizes{
    Size{{32, 48, 64, 64}, 1, 12'000, 1.75, 0}, Size{{32, 48, 64, 64}, 1, 12'000, kThick, 2000},
    Size{{32, 64, 96, 128}, 1, 16'000, kThick, 20'000}, Size{{48, 96, 128, 160}, 1, 20'000, kThick, 50'000},
    Size{{64, 128, 192, 256}, 2, 32'000, 2 * kThick, 100'000}};

// Applies the rules for one size. Later rules read what earlier ones chose, or what the user gave instead.
class Planner {
 public:
  Planner(const ConfigRequest& request, DataFacts facts, const Throughput& throughput, const Size& size,
          int ranks)
      : request_(request),
        facts_(std::move(facts)),
        throughput_(throughput),
        size_(size),
        config_(request.config) {
    if (model_.architecture == Architecture::gcn) {
      choose("train.patch", train_.patch, gcn_patch(facts_), "at most a million voxels");
      train_.batch = train_.batch.value_or(ranks);
      return;
    }
    choose_spacing();
    choose_stem();
    choose_patch();
    choose_activation();
    choose_levels();
    choose_batch(ranks);
    choose_steps();
    choose_precision();
    choose_loss();
    choose_sampling();
    choose_augmentation();
    choose_learning_rate();
  }

  // How many the run will have.
  double steps() const {
    const double by_clock = train_.max_seconds.value_or(INFINITY) / step_seconds(train_.precision);
    return train_.steps ? std::min(static_cast<double>(*train_.steps), by_clock) : by_clock;
  }

  RunPlan plan() const {
    RunPlan plan{config_};
    if (train_.patch == kWholeVolume) plan.config.train.foreground = 0;
    for (const ConfigLine& line : lines_of(plan.config, ".")) {
      if (!reasons_.contains(line.key) || line.value.empty()) continue;
      plan.choices.push_back({line.key, line.value, reasons_.at(line.key)});
    }
    if (plan.config.train.foreground != train_.foreground && request_.given.contains("train.foreground"))
      plan.choices.push_back(
          {"train.foreground", "0.0", "it has no effect, since a patch is a whole volume"});
    if (reasons_.contains("train.steps")) {
      std::ranges::find(plan.choices, "train.steps", &Choice::key)->reason +=
          fmt::format("; about {:.0f} s here. For a time of your own, set train.max_seconds",
                      std::ceil(steps() * step_seconds(train_.precision)));
    }
    return plan;
  }

 private:
  template <class Field, class Value>
  void choose(const std::string& key, Field& field, Value value, std::string reason) {
    if (!request_.leaves_open(key)) return;
    field = std::move(value);
    reasons_[key] = std::move(reason);
  }

  bool classifies() const { return config_.data.task == Task::classify; }
  Spacing spacing() const { return facts_.spacing.value_or(kUnitCubes); }
  Extent patch() const { return clipped(*train_.patch, facts_.typical); }
  double step_voxels() const { return static_cast<double>(voxel_count(patch())) * train_.batch_size(); }

  double finest(const Spacing& sizes) const { return finest_spacing(facts_.typical, sizes); }

  // A user who lists widths or coarsenings has a network in mind, and gets just that.
  bool designs_network() const {
    return request_.leaves_open("model.channels") && request_.leaves_open("model.coarsening") &&
           request_.leaves_open("model.taps");
  }

  // Such a target needs each voxel's own value, at full precision.
  bool nearly_copies_input() const { return facts_.follows_input(config_); }

  // A simulation's result, or the next state of one. Its last few percent count, where a label is right or
  // wrong.
  bool predicts_field() const {
    return !classifies() && (designs_network() || train_.start_from) &&
           (config_.data.lead > 0 || !nearly_copies_input());
  }

  double step_seconds(Element precision) const {
    const Network network(model_, facts_.inputs, facts_.outputs);
    const auto grids = network.grids({.extent = patch()}, {.extent = patch()});
    // Reading, the loss and the epilogues cost a voxel about as much as so many multiply-adds, and the
    // optimiser a parameter.
    constexpr double kVoxelOverhead = 2000;
    constexpr double kParameterOverhead = 1000;
    double work = kVoxelOverhead * static_cast<double>(voxel_count(patch()));
    for (const Node& node : network.graph().nodes) {
      const int64_t voxels = grids[network.grid_table().whole(node.shape.level)].voxels();
      work += 3 * static_cast<double>(node.kind->cost() * voxels);
    }
    work = work * train_.batch_size() * (4.0 * train_.unrolled_steps() - 1) / 3 +
           kParameterOverhead * static_cast<double>(network.parameter_count());
    return work / (precision == Element::bf16 ? throughput_.bf16 : throughput_.fp32);
  }

  // Halves the finest axes for as long as objects are too large for a patch and every class stays thick.
  void choose_spacing() {
    if (!request_.leaves_open("model.spacing")) return;
    if (!facts_.spacing)
      return choose("model.spacing", model_.spacing, kNativeSpacing, "the files give no spacing");
    std::string reason = "the median of the training volumes'";
    while (designs_network() && request_.leaves_open("train.patch") &&
           voxel_count(room_for_object(facts_)) > kMostGrowth * 4 * size_.cells) {
      Extent factor{};
      bool stays_thick = true;
      for (int axis = 0; axis < 3; ++axis) {
        factor[axis] =
            facts_.typical[axis] > 1 && spacing()[axis] <= std::numbers::sqrt2 * finest(spacing()) ? 2 : 1;
        stays_thick &= factor[axis] == 1 ||
                       (facts_.texture.is_sure[axis] && facts_.texture.thickness[axis] >= 2 * kThick);
      }
      if (!stays_thick) break;
      facts_ = facts_.coarsened(factor);
      reason = "coarser than the files, so that a patch holds an object; no class gets too thin";
    }
    choose("model.spacing", model_.spacing, *facts_.spacing, reason);
  }

  // Most of a V-cycle's time goes to its finest level. Folding voxels into channels leaves that level out and
  // loses no detail, as long as neighbouring voxels mostly need the same computation.
  void choose_stem() {
    constexpr int kLeastLength = 16;
    constexpr int64_t kLeastCells = 1024;
    if (!designs_network()) return;
    Extent stem{1, 1, 1};
    for (int axis = 0; axis < 3; ++axis) {
      const bool is_fine = spacing()[axis] <= 2 * finest(spacing());
      const int length = std::min(facts_.typical[axis], train_.patch.value_or(kWholeVolume)[axis]);
      if (is_fine && length >= kLeastLength && facts_.texture.thickness[axis] >= size_.folded_thickness)
        stem[axis] = 2;
    }
    const int64_t children = voxel_count(stem);
    const char* against = nearly_copies_input() ? "the target follows the input voxel by voxel"
                          : model_.weights != Weights::direction
                              ? "it would tell apart directions that model.weights shares"
                          : voxel_count(facts_.typical) < kLeastCells * children ? "the volumes are small"
                          : children < 4 ? "the target has fine detail, or the grid is thin"
                          : std::max(facts_.inputs, facts_.outputs) * children > kMostChannels / 2
                              ? "there are too many channels to fold"
                              : nullptr;
    choose("model.stem", model_.stem, against ? Extent{1, 1, 1} : stem,
           against ? std::string("none, since ") + against
                   : "the target is smooth along these axes, so the first level can work on cells");
  }

  void choose_patch() {
    // Without a stem the first level is half as wide, and so a quarter of the cost.
    const int64_t voxels = size_.cells * std::max<int64_t>(voxel_count(model_.stem), 4);
    if (classifies()) {
      const Extent chosen = patch_for(facts_, voxels, kMostGrowth * voxels);
      return choose("train.patch", train_.patch, chosen,
                    chosen == kWholeVolume ? "the volumes are small"
                    : facts_.object == Extent{}
                        ? "small, for many steps"
                        : fmt::format("small, for many steps, but with room for objects of {}",
                                      describe(facts_.object)));
    }
    // A field that the input does not explain locally may depend on any part of the volume.
    const int64_t most = nearly_copies_input() ? kMostGrowth * voxels : 8 * voxels;
    const Extent chosen = patch_for(facts_, nearly_copies_input() ? voxels : most, most);
    choose("train.patch", train_.patch, chosen,
           chosen == kWholeVolume  ? "the volumes are small enough, and far voxels may matter"
           : nearly_copies_input() ? "small, for many steps, since the target follows the input closely"
                                   : "large, since far voxels may matter");
  }

  void choose_activation() {
    if (predicts_field())
      choose("model.activation", model_.activation, Activation::gelu, "a smooth field has no kinks");
  }

  // Coarse levels are nearly free, so they go on until a few cells span the patch.
  void choose_levels() {
    // In an elliptic problem, every cell depends on every other.
    const int coarsest_length = predicts_field() && train_.patch == kWholeVolume ? 4 : 8;
    constexpr size_t kUsualLevels = 3;
    // No level is a bottleneck for many inputs or outputs, as far as that is affordable.
    const int least_width = std::min(round_up(std::max(facts_.inputs, facts_.outputs), kChannelBlock), 64);
    Extent extent = patch();
    Spacing sizes = spacing();
    const auto coarsen = [&](const Extent& factor) {
      for (int axis = 0; axis < 3; ++axis) {
        extent[axis] = ceil_div(extent[axis], factor[axis]);
        sizes[axis] *= factor[axis];
      }
    };
    coarsen(model_.stem);
    const bool starts_narrow = !model_.has_stem() && voxel_count(extent) > size_.cells;
    const size_t listed = !request_.leaves_open("model.channels")     ? model_.channels.size()
                          : !request_.leaves_open("model.coarsening") ? model_.coarsening.size() + 1
                                                                      : model_.taps.size();
    // Up to a ratio of sqrt(2), halving an axis with the finest leaves the voxels nearer to cubes. A wider
    // tolerance spares a level that halves one axis only, and so costs more than the level before it.
    const double tolerance = designs_network() ? 1.9 : std::numbers::sqrt2;
    std::vector<int> widths;
    std::vector<Extent> coarsening;
    std::vector<Spacing> cells;
    while (true) {
      const size_t level = widths.size();
      widths.push_back(starts_narrow && level == 0 ? round_up(size_.widths[0] / 2, kChannelBlock)
                       : predicts_field()
                           ? size_.widths[0]
                           : size_.widths[std::min<size_t>(level - (starts_narrow ? 1 : 0), 3)]);
      widths.back() = std::max(widths.back(), least_width);
      cells.push_back(sizes);
      // The first few levels also give a small grid its depth.
      const int coarsest = widths.size() < kUsualLevels ? 3 : coarsest_length;
      const bool spans = std::ranges::max(extent) < coarsest || widths.size() + 1 == kMostLevels;
      if (listed > 0 ? widths.size() == listed : spans) break;
      coarsen(coarsening.emplace_back(coarsening_factor(
          extent, sizes, std::ranges::max(extent) < 8 && predicts_field() ? INFINITY : tolerance)));
    }
    const bool designs = designs_network();
    choose("model.channels", model_.channels, widths,
           fmt::format("levels down to {} cells, as wide as the run's length can train", describe(extent)));
    choose("model.coarsening", model_.coarsening, coarsening,
           "the finest axes first, to make the cells cubes");
    if (!designs) return;
    choose_taps(cells);
    const bool keeps_input = nearly_copies_input() || predicts_field() || model_.self == SelfTerm::none;
    if (predicts_field()) {
      choose("model.depth", model_.depth, 1 + size_.depth,
             "a second layer smooths the steps that a coarser level leaves");
      choose("model.cycles", model_.cycles, 1, "more steps teach more than further cycles");
    } else {
      choose("model.depth", model_.depth, model_.has_stem() || !keeps_input ? size_.depth : 2,
             "levels give more reach for the time than layers do");
    }
    // Plain stages learn so few voxels by heart, where residual ones stay near a rule for each voxel.
    constexpr double kFewVoxels = 1 << 17;
    const bool is_residual = keeps_input || model_.depth > 2 || facts_.voxels < kFewVoxels;
    choose("model.stage", model_.stage, is_residual ? StageKind::residual : StageKind::plain,
           is_residual ? "each layer passes its input on" : "shallow stages learn faster without a skip");
  }

  // `cells` has the size of each level's voxels. The first level sees little that is alike in thick slices.
  // And a network that reaches across many more of them than a patch has meets, in a whole volume, sums that
  // it has never seen. Then only one level looks across them: the one whose cells are nearest to cubes.
  void choose_taps(const std::vector<Spacing>& cells) {
    constexpr int kFewSlices = 4;
    std::vector<std::string> taps(cells.size());
    std::string reason;
    for (int axis = 0; axis < 3; ++axis) {
      // Such taps would never be used, but the optimiser would spend time on their weights.
      if (facts_.largest[axis] == 1 && voxel_count(facts_.largest) > 1) {
        if (reason.empty()) reason = "the grid is flat";
        continue;
      }
      const bool is_thick =
          facts_.typical[axis] > 1 && cells.front()[axis] > kThickSlices * finest(cells.front());
      const bool has_few = is_thick && patch()[axis] <= kFewSlices && patch()[axis] < facts_.typical[axis];
      const auto squarest = std::ranges::min_element(cells, {}, [&](const Spacing& cell) {
        return std::abs(std::log(cell[axis] / cell[finest_axis()]));
      });
      for (int level = 0; level < std::ssize(cells); ++level) {
        if (has_few ? level == squarest - cells.begin() : !is_thick || level > 0) taps[level] += "zyx"[axis];
      }
      if (is_thick) {
        reason = has_few ? "a patch has few of the thick slices, so only one level looks across them"
                         : "the first level does not look across thick slices";
      }
    }
    if (!reason.empty()) choose("model.taps", model_.taps, taps, reason);
  }

  int finest_axis() const {
    return std::ranges::min(std::array{0, 1, 2}, {},
                            [&](int axis) { return facts_.typical[axis] > 1 ? spacing()[axis] : INFINITY; });
  }

  void choose_batch(int ranks) {
    const int64_t least_voxels = predicts_field() ? 8192 : 2048;
    constexpr int64_t kMostSamples = 8;
    const auto samples =
        static_cast<int>(std::clamp<int64_t>(least_voxels / voxel_count(patch()), 1, kMostSamples));
    choose("train.batch", train_.batch, round_up(samples, ranks),
           samples > 1 ? "the samples are too small for a step each"
           : ranks > 1 ? "one patch for each rank"
                       : "more steps teach more than larger ones");
  }

  void choose_steps() {
    constexpr double kPasses = 50;
    const double thousands =
        std::clamp(std::round(kPasses * facts_.voxels / step_voxels() / 1000), 1.0, 30.0);
    choose("train.steps", train_.steps, static_cast<int64_t>(1000 * thousands),
           fmt::format("{:.0f} passes over the data",
                       std::ceil(1000 * thousands * step_voxels() / facts_.voxels)));
  }

  void choose_precision() {
    constexpr double kShortRun = 2e7;  // voxels, which take a second or two
    const double voxels = train_.steps ? static_cast<double>(*train_.steps) * step_voxels() : INFINITY;
    const char* against = nearly_copies_input()
                              ? "the target follows the input closely, so small errors count"
                          : voxels < kShortRun ? "the run is short anyway"
                                               : nullptr;
    choose("train.precision", train_.precision, against ? Element::fp32 : Element::bf16,
           against ? against : "twice as fast where the device has it");
  }

  // The absolute error fits the median, which is the mean too unless the target is noisy, has a long tail, or
  // is often exactly zero, as rain is.
  void choose_loss() {
    constexpr double kLongTail = 6;
    constexpr double kMostFlat = 0.25;
    constexpr double kLeastThickness = 2.5;
    if (classifies())
      return choose("train.loss", train_.loss, LossKind::cross_entropy_dice,
                    "small classes count as much as large ones");
    const bool is_bounded = config_.non_negative && std::ssize(*config_.non_negative) == facts_.outputs;
    if (is_bounded && facts_.is_positive && config_.data.suits_poisson() && facts_.farthest >= kLongTail &&
        !nearly_copies_input() && !train_.start_from) {
      return choose(
          "train.loss", train_.loss, LossKind::poisson,
          "the target is never negative and has a long tail, which an exponential reaches; it fits the mean");
    }
    const bool is_tame = facts_.farthest > 0 && facts_.farthest < kLongTail &&
                         facts_.texture.flat < kMostFlat && !nearly_copies_input() &&
                         std::ranges::max(facts_.texture.thickness) >= kLeastThickness;
    choose("train.loss", train_.loss, is_tame ? LossKind::mae : LossKind::mse,
           is_tame ? "the target is smooth and has no long tail, so small errors can count in full"
                   : "it fits the mean, whatever the target's noise or tail");
  }

  void choose_sampling() {
    constexpr double kRare = 0.05;
    if (!classifies() || train_.patch == kWholeVolume) return;
    const bool is_rare = facts_.rarest < kRare;
    choose("train.foreground", train_.foreground, is_rare ? 0.67 : kUsualForeground,
           fmt::format("the rarest class has {:.2g}% of the labelled voxels", 100 * facts_.rarest));
  }

  void choose_augmentation() {
    if (!request_.leaves_open("train.augment")) return;
    const double passes = steps() * step_voxels() / facts_.voxels;
    const Augmentation chosen = augmentation_for(config_, facts_, passes);
    choose("train.augment", train_.augment, chosen.kinds, chosen.reason);
    if (train_.augments(Augment::rotate)) {
      choose("train.rotation", train_.rotation, chosen.rotation,
             "as far as the classes' pose varies from volume to volume, but at least the usual");
      choose("train.zoom", train_.zoom, chosen.zoom, "more for more passes over the data");
      choose("train.warp_chance", train_.warp_chance, chosen.warp_chance,
             "more for more passes over the data");
    }
    // A run at a constant rate has no closing phase, so that a longer one can go on from its end.
    if (train_.warps() && train_.schedule != Schedule::constant) {
      choose("train.warp_until", train_.warp_until, chosen.warp_until,
             "the run ends on the data as it is, to learn what flips and warps hide");
    }
  }

  // Nothing normalises the network, so a long run at a short run's rate would let its weights grow too far.
  void choose_learning_rate() {
    constexpr double kShortRun = 2000;
    const double rate = train_.learning_rate * (predicts_field() ? 0.4 : 1) *
                        std::pow(kShortRun / std::max(steps(), kShortRun), 0.3);
    choose("train.learning_rate", train_.learning_rate, std::round(rate * 1e4) / 1e4,
           fmt::format("for about {:.0f} steps", steps()));
  }

  // A patch may have up to this many times its usual voxels, to hold an object or a whole volume.
  static constexpr int64_t kMostGrowth = 2;

  const ConfigRequest& request_;
  DataFacts facts_;
  Throughput throughput_;
  const Size& size_;
  Config config_;
  ModelConfig& model_ = config_.model;
  TrainConfig& train_ = config_.train;
  std::map<std::string, std::string> reasons_;
};

}  // namespace

Throughput throughput_of(const Device& device, int ranks) {
  constexpr double kCore = 55e9;
  constexpr double kGpu = 4e12;
  const double fp32 = ranks * (device.is_gpu() ? kGpu : kCore * std::pow(device.threads(), 0.9));
  return {fp32, device.backend().computes_in(Element::bf16) ? 2.2 * fp32 : fp32};
}

RunPlan plan_run(const ConfigRequest& request, const DataFacts& facts, const Throughput& throughput,
                 int ranks) {
  // A run that has steps and a time limit too must get the same plan everywhere, so it is planned for a
  // laptop.
  constexpr Throughput kLaptop{2e11, 4e11};
  const bool has_both = request.config.train.steps && request.config.train.max_seconds;
  RunPlan plan;
  for (const Size& size : kSizes) {
    const Planner planner(request, facts, has_both ? kLaptop : throughput, size, ranks);
    if (planner.steps() < size.least_steps) break;
    plan = planner.plan();
  }
  return plan;
}

std::string describe(const Choice& choice) {
  return fmt::format("{} = {}: {}", choice.key, choice.value, choice.reason);
}

}  // namespace ag

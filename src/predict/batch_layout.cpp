#include "predict/batch_layout.h"

#include "base/error.h"
#include "base/text.h"
#include "compile/dry_run.h"
#include "device/feeder.h"

namespace ag {
namespace {

constexpr double kGpuSpeed = 300;  // in cores

struct Memory {
  double host = 0;
  double device = 0;  // counted under the host's too, where they are one
};

struct Attempt {
  BatchLayout layout;
  double nanoseconds = 0;
  Memory needed;
  bool fits = false;
};

class Planner {
 public:
  Planner(const LayoutRequest& request, const Device& device, const Ranks& ranks)
      : request_(request),
        device_(device),
        network_(request.models.front().network()),
        limit_{static_cast<double>(device.host_memory()), static_cast<double>(device.plan_memory(0))},
        cores_(std::ranges::min(ranks.all_gather(device.threads()))),
        ranks_(ranks.size()) {
    for (const BatchFile& file : request.files) {
      if (!file.is_pending()) continue;
      shapes_[file.shape] += file.volumes;
      volumes_ += file.volumes;
      for (const Model& model : request.models) {
        const AxisFlags against = axes_against(file.directions, model.config.data.direction);
        std::ranges::transform(mirrored_, against, mirrored_.begin(), std::logical_or());
      }
    }
  }

  // The estimate of a voxel's bytes is raised until the plans that are really built fit.
  Attempt fit(const Workers& workers) const {
    static constexpr Extent kCube{128, 128, 128};
    BatchLayout sample{.workers = workers, .form = form(false)};
    for (const Model& model : request_.models) {
      sample.capacities.push_back(model.network().capacity({&kCube, 1}));
    }
    const Memory bytes = tile_memory(sample, voxel_count(kCube));
    for (double scale = 0.7 / voxel_count(kCube);;) {
      Attempt attempt = choose(workers, {bytes.host * scale, bytes.device * scale});
      if (attempt.fits || request_.tile || std::isinf(attempt.nanoseconds)) return attempt;
      scale *= std::max({attempt.needed.host / limit_.host, attempt.needed.device / limit_.device, 1.02});
    }
  }

  Attempt least() const { return fit({1, 1, cores_}); }
  int cores() const { return cores_; }

  std::string shortage_of(const Attempt& least) const {
    const bool on_host = least.needed.host > limit_.host;
    const auto text = [&](const Memory& memory) {
      return describe_bytes(static_cast<size_t>(on_host ? memory.host : memory.device));
    };
    return fmt::format("{} need {} of {}memory, and the limit is {}; raise `memory`, or lower `threads`",
                       request_.tile ? "tiles of " + describe(*request_.tile) : "the smallest tiles",
                       text(least.needed), on_host ? "" : "GPU ", text(limit_));
  }

 private:
  Prediction::Form form(bool trimmed) const {
    // Averaged labels come from the averaged probabilities.
    const bool averages = request_.views() > 1;
    return {request_.models.front().config.head(), request_.needs.planes || averages,
            request_.needs.labels && !averages, trimmed};
  }

  // Each thread holds a few chunks on their way in and out, and a piece that it surveys.
  double fixed_bytes() const {
    constexpr double kPieceVoxels = 1 << 18;
    constexpr double kPieceBytes = 16;
    double most = 0;
    for (const auto& [shape, volumes] : shapes_) {
      double bytes =
          kPieceBytes * std::min(static_cast<double>(voxel_count(shape.extent)), kPieceVoxels) * cores_;
      for (const auto& [grain, voxel_bytes] : shape.stores) {
        const double chunks = std::min<double>(Partition{shape.extent, grain}.count(), 2 * cores_);
        bytes += 3 * chunks * static_cast<double>(voxel_count(grain) * voxel_bytes);
      }
      most = std::max(most, bytes);
    }
    for (const Model& model : request_.models)
      most += static_cast<double>(sizeof(float) * model.network().parameter_count());
    // The program itself, and what the allocator holds on to.
    return most + std::min(limit_.host / 16, 0x1p27) + static_cast<double>(request_.needs.reserved_bytes);
  }

  Memory tile_memory(const BatchLayout& layout, int64_t tile_voxels) const {
    Memory memory;
    int64_t window_voxels = 0;
    for (size_t i = 0; i < request_.models.size(); ++i) {
      const Capacity& capacity = layout.capacities[i];
      const Model& model = request_.models[i];
      const auto staging =
          static_cast<double>(Feeder(device_.backend(), model.inputs, capacity.finest(), 0).staging_bytes());
      const size_t plan = memory_needed(model.network(), request_.precisions[i],
                                        [&](Runtime& trial) { Prediction(trial, capacity, layout.form); });
      memory.device += (static_cast<double>(plan) + staging) * layout.workers.executors;
      memory.host += staging + (staging > 0 ? sizeof(float) * capacity.finest() : 0);
      window_voxels = std::max(window_voxels, capacity.finest());
    }
    const Config& config = request_.models.front().config;
    const bool assembles = mirrored_ != AxisFlags{} || config.model.periodic() != AxisFlags{};
    const size_t window = (assembles ? 2 : 1) * (sizeof(float) * pitch_of(network_.inputs()) + 1) +
                          (config.data.mask.empty() ? 0 : sizeof(float) + 1);
    const size_t tile = (layout.form.planes ? sizeof(float) * network_.outputs() : 0) + sizeof(int16_t) + 1 +
                        request_.needs.voxel_bytes;
    memory.host +=
        static_cast<double>(window * window_voxels + tile * tile_voxels + request_.needs.worker_bytes) *
        layout.workers.count;
    if (!device_.is_gpu()) memory.host += memory.device;
    return memory;
  }

  Attempt choose(const Workers& workers, const Memory& voxel_bytes) const {
    const double fixed = fixed_bytes();
    const TileChooser chooser(
        network_,
        {workers, cores_, ranks_, device_.is_gpu() ? kGpuSpeed : cores_, request_.views(), volumes_,
         voxel_bytes.host, limit_.host - fixed,
         static_cast<int64_t>(std::min<double>(limit_.device / voxel_bytes.device, 0.5 * kMostGridVoxels))});
    Attempt attempt{
        .layout = {.workers = workers, .capacities = std::vector<Capacity>(request_.models.size())}};
    BatchLayout& layout = attempt.layout;
    int64_t tile_voxels = 0;
    double wanted_cache = 0;
    for (const auto& [shape, volumes] : shapes_) {
      const TileChoice choice =
          request_.tile ? chooser.assess(shape, clipped(*request_.tile, shape.extent)) : chooser.best(shape);
      const Partition partition{shape.extent, layout.tile_sizes[shape] = choice.size};
      attempt.nanoseconds += choice.nanoseconds * static_cast<double>(volumes);
      layout.tiles += partition.count() * volumes;
      layout.cache_bytes = std::max(layout.cache_bytes, choice.cache_bytes);
      wanted_cache = std::max(wanted_cache, cache_for_rereading(shape, partition, workers));
      tile_voxels = std::max(tile_voxels, voxel_count(choice.size));
      for (size_t i = 0; i < request_.models.size(); ++i) {
        const Network network = request_.models[i].network();
        raise_to(layout.capacities[i],
                 tile_capacity(network, tiling_of(network), partition, request_.needs.overlap, mirrored_));
      }
    }
    layout.form = form(static_cast<double>(layout.tiles) > volumes_);
    layout.workers.count = static_cast<int>(std::min<int64_t>(workers.count, layout.tiles));
    layout.workers.executors = std::min(workers.executors, layout.workers.count);

    attempt.needed = tile_memory(layout, tile_voxels);
    const double spare = limit_.host - (attempt.needed.host += fixed);
    if (!request_.tile) attempt.needed.host += static_cast<double>(layout.cache_bytes);
    attempt.fits = attempt.needed.host <= limit_.host && attempt.needed.device <= limit_.device;
    wanted_cache = std::max(wanted_cache, 1.25 * static_cast<double>(layout.cache_bytes));
    layout.cache_bytes = static_cast<size_t>(std::clamp(spare, 0.0, wanted_cache));
    return attempt;
  }

  // A volume is surveyed before its tiles are read. It is decompressed once if those in hand are all kept.
  double cache_for_rereading(const FileShape& shape, const Partition& partition,
                             const Workers& workers) const {
    constexpr double kMostWorthKeeping = 1 << 28;
    double bytes = 0;
    for (const auto& [grain, voxel_bytes] : shape.stores) {
      bytes += 1.25 *
               static_cast<double>(Partition{shape.extent, grain}.count() * voxel_count(grain) * voxel_bytes);
    }
    const double in_hand =
        std::min(volumes_, 2 + 2.0 * workers.count / static_cast<double>(partition.count()));
    return bytes * in_hand <= kMostWorthKeeping ? bytes * in_hand : 0;
  }

  const LayoutRequest& request_;
  const Device& device_;
  Network network_;
  Memory limit_;
  int cores_;  // the least of any rank, since all must cut a shared volume alike
  int ranks_;
  std::map<FileShape, int64_t> shapes_;  // and how many volumes have each
  double volumes_ = 0;
  AxisFlags mirrored_ = request_.flips;  // the axes along which any tile is mirrored
};

// Huge chunks can make one file need more than there is, and the others should not wait for it. Returns
// whether it has failed any.
bool fail_what_cannot_fit(const LayoutRequest& request, const Device& device, const Context& context) {
  std::map<FileShape, std::string> shortages;
  for (BatchFile& file : request.files) {
    if (!file.is_pending() || shortages.contains(file.shape)) continue;
    LayoutRequest alone = request;
    alone.files = {&file, 1};
    const Planner planner(alone, device, context.ranks);
    const Attempt least = planner.least();
    shortages[file.shape] = least.fits ? "" : planner.shortage_of(least);
  }
  const auto fitting =
      std::ranges::count_if(shortages, [](const auto& entry) { return entry.second.empty(); });
  if (fitting == 0 || fitting == std::ssize(shortages)) return false;
  for (BatchFile& file : request.files) {
    if (file.is_pending() && !shortages.at(file.shape).empty())
      file.fail(shortages.at(file.shape), context.log);
  }
  return true;
}

}  // namespace

BatchLayout lay_out(const LayoutRequest& request, const Device& device, const Context& context) {
  const Planner planner(request, device, context.ranks);
  const int cores = planner.cores();
  const Attempt least = planner.least();
  if (!least.fits && fail_what_cannot_fit(request, device, context)) return lay_out(request, device, context);
  if (!least.fits) throw InputError(planner.shortage_of(least));
  Attempt best = least;
  // A worker more than there are lanes keeps them busy while another waits for the disk.
  for (int lanes = 1; lanes <= cores && least.layout.tiles > 0; ++lanes) {
    if (cores % lanes != 0) continue;
    const Attempt attempt = planner.fit({lanes + 1, device.is_gpu() ? 1 : lanes, cores / lanes});
    if (attempt.fits && attempt.nanoseconds < best.nanoseconds) best = attempt;
  }
  return best.layout;
}

}  // namespace ag

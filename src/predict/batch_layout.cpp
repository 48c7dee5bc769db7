#include "predict/batch_layout.h"

#include "base/error.h"
#include "base/text.h"
#include "compile/dry_run.h"
#include "data/resampling.h"
#include "device/feeder.h"
#include "predict/batch_grids.h"

namespace ag {
namespace {

constexpr double kGpuSpeed = 300;  // in cores

struct Memory {
  double host = 0;
  double device = 0;  // counted under the host's too, where they are one
};

struct Attempt {
  // Of two that do not fit, the better is the one that needs less.
  bool is_better_than(const Attempt& other) const {
    if (fits != other.fits) return fits;
    return fits ? nanoseconds < other.nanoseconds
                : needed.host + needed.device < other.needed.host + other.needed.device;
  }

  BatchLayout layout;
  double nanoseconds = 0;
  Memory needed;
  bool fits = false;
};

size_t with_longest_reach(std::span<const Model> models) {
  const auto reach = [](const Model& model) { return std::ranges::max(model.network().reach()); };
  return std::ranges::max_element(models, {}, reach) - models.begin();
}

class Planner {
 public:
  Planner(const LayoutRequest& request, const Device& device, const Ranks& ranks)
      : request_(request),
        device_(device),
        costliest_(with_longest_reach(request.models)),
        network_(request.models[costliest_].network()),
        limit_{static_cast<double>(device.host_memory()), static_cast<double>(device.plan_memory(0))},
        cores_(std::ranges::min(ranks.all_gather(device.threads()))),
        ranks_(ranks.size()) {
    for (const BatchFile& file : request.files) {
      if (!file.is_pending()) continue;
      shapes_[file.shape] += file.volumes;
      volumes_ += file.volumes;
      (is_resampled(file.shape) ? resamples_ : keeps_grids_) = true;
      for (const Model& model : request.models) {
        const AxisFlags against = axes_against(file.directions, model.config->data.direction);
        std::ranges::transform(mirrored_, against, mirrored_.begin(), std::logical_or());
      }
    }
  }

  // The best of plain tiles and of a cut at each level.
  Attempt fit(const Workers& workers) const {
    static constexpr Extent kCube{128, 128, 128};
    BatchLayout sample{.workers = workers, .form = form(false)};
    for (const Model& model : request_.models) {
      sample.models.push_back({{model.network().capacity({&kCube, 1})}});
    }
    const Memory bytes = tile_memory(sample, voxel_count(kCube));
    const Memory voxel_bytes{bytes.host / voxel_count(kCube), bytes.device / voxel_count(kCube)};
    Attempt best = fit(workers, voxel_bytes, 0);
    // Many volumes, each in one pass, have no halos and reuse their memory. A cut could only add work.
    constexpr int kManyVolumes = 8;
    if (best.fits && volumes_ >= kManyVolumes && static_cast<double>(best.layout.tiles) == volumes_)
      return best;
    for (int level = 1; level < std::ssize(network_.graph().cells); ++level) {
      if (Attempt attempt = fit(workers, voxel_bytes, level); attempt.is_better_than(best))
        best = std::move(attempt);
    }
    return best;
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
  // The estimate of a voxel's bytes is raised until the plans that are really built fit.
  Attempt fit(const Workers& workers, const Memory& voxel_bytes, int cut_level) const {
    for (double scale = 0.7;;) {
      Attempt attempt = choose(workers, {voxel_bytes.host * scale, voxel_bytes.device * scale}, cut_level);
      if (attempt.fits || request_.tile || std::isinf(attempt.nanoseconds)) return attempt;
      scale *= std::max({attempt.needed.host / limit_.host, attempt.needed.device / limit_.device, 1.02});
    }
  }

  Prediction::Form form(bool trimmed) const {
    // Averaged or resampled labels come from the averaged or resampled probabilities. The batch's other files
    // do not wait for those.
    const TileNeeds& needs = request_.needs;
    const bool averages = request_.views() > 1;
    const bool labels = needs.labels && !averages && keeps_grids_;
    return {request_.models.front().config->head(), needs.planes || averages || resamples_, labels, trimmed,
            labels && resamples_ && !needs.planes};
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

  // What a worker takes for each voxel of its tile.
  size_t tile_voxel_bytes() const {
    const bool resampled_planes = resamples_ && request_.needs.holds_resampled_planes(request_.models.size());
    const bool own_planes = keeps_grids_ && (request_.needs.planes || request_.views() > 1);
    const size_t planes = resampled_planes || own_planes ? sizeof(float) * network_.outputs() : 0;
    // Resampling takes two floats to keep to the mask, and each further model's outputs before they are
    // added.
    const size_t resampling = 2 * sizeof(float) + (request_.models.size() > 1 ? planes : 0);
    return planes + sizeof(int16_t) + 1 + request_.needs.voxel_bytes + (resamples_ ? resampling : 0);
  }

  // Tiles are chosen on the model's grid, by choose(a forced size or none), but they divide the file's.
  template <class Choose>
  TileChoice choose_on_file_grid(const FileShape& shape, const TileChooser::Terms& terms,
                                 const Choose& choose) const {
    const Resampling to_model{shape.extent, shape.model_extents[costliest_]};
    if (!to_model.changes()) return choose(request_.tile);
    const double most_voxels =
        terms.host_memory / 2 / static_cast<double>(terms.workers.count * tile_voxel_bytes());
    const auto with_size = [&](const Extent& size) {
      TileChoice choice = choose(to_model.size_of(size));
      choice.size = size;
      const double bytes =
          static_cast<double>(voxel_count(size) * tile_voxel_bytes()) *
          std::min<double>(terms.workers.count, volumes_ * Partition{shape.extent, size}.count());
      if (bytes > terms.kept_bytes) choice.nanoseconds += kPerFreshByte * bytes / volumes_;
      return choice;
    };
    if (request_.tile) return with_size(clipped(*request_.tile, shape.extent));
    // On a fine grid, a tile's memory may cost more than the halos of smaller tiles would.
    const Extent seen = choose(std::nullopt).size;
    for (TileChoice best = with_size(file_tile_for(to_model, seen, most_voxels));;) {
      const TileChoice smaller =
          with_size(file_tile_for(to_model, seen, static_cast<double>(voxel_count(best.size)) / 2));
      if (!(smaller.nanoseconds < best.nanoseconds)) return best;
      best = smaller;
    }
  }

  Memory tile_memory(const BatchLayout& layout, int64_t tile_voxels) const {
    Memory memory;
    int64_t window_voxels = 0;
    int64_t down_voxels = 0;
    for (size_t i = 0; i < request_.models.size(); ++i) {
      const ModelLayout& own = layout.models[i];
      const Model& model = request_.models[i];
      const int64_t voxels = own.capacity.largest_window();
      const auto staging =
          static_cast<double>(Feeder(device_.backend(), model.inputs, voxels, 0).staging_bytes());
      const size_t plan = memory_needed(model.network(), request_.precisions[i], [&](Runtime& trial) {
        TilePrograms<Prediction>(trial, own.cut, own.capacity, trial.weights(), layout.form);
      });
      memory.device += (static_cast<double>(plan) + staging) * layout.workers.executors;
      memory.host += staging + (staging > 0 ? sizeof(float) * voxels : 0);
      if (own.cut && staging > 0)
        memory.host += staged_cell_bytes(*own.cut, request_.precisions[i], own.capacity);
      memory.host += held_at_cut(own, i);
      window_voxels = std::max(window_voxels, voxels);
      down_voxels = std::max(down_voxels, own.capacity.down.finest());
    }
    const Config& config = request_.models.front().config;
    const bool assembles = mirrored_ != AxisFlags{} || config.model.periodic() != AxisFlags{};
    size_t window = (assembles ? 2 : 1) * (sizeof(float) * pitch_of(network_.inputs()) + 1) +
                    (config.data.mask.empty() ? 0 : sizeof(float) + 1);
    // The outputs wait on the model's grid, and are put together there at the seam of a periodic axis.
    if (resamples_)
      window +=
          resampling_bytes(network_.inputs(), 0) + (assembles ? 2 : 1) * sizeof(float) * network_.outputs();
    const size_t tile = tile_voxel_bytes();
    memory.host += static_cast<double>(window * (window_voxels + down_voxels) + tile * tile_voxels +
                                       request_.needs.worker_bytes) *
                   layout.workers.count;
    if (!device_.is_gpu()) memory.host += memory.device;
    return memory;
  }

  // The coarse results of one volume are held at a time, one for each mirroring.
  double held_at_cut(const ModelLayout& model, size_t index) const {
    const int mirrorings = request_.views() / static_cast<int>(request_.models.size());
    double most = 0;
    for (const auto& [shape, tiles] : model.coarse_tiles)
      most = std::max(
          most, coarse_bytes(*model.cut, request_.precisions[index], shape.model_extents[index], mirrorings));
    return most;
  }

  // A model with fewer levels is cut at its last. Level 0 stands for no cut.
  std::vector<ModelLayout> models_cut_at(int level) const {
    std::vector<ModelLayout> models;
    for (const Model& model : request_.models) {
      const Network network = model.network();
      models.push_back(
          {.cut = cut_at(network, std::min(level, static_cast<int>(network.graph().cells.size()) - 1))});
    }
    return models;
  }

  // Makes room in each model's plans for volumes of this shape.
  void add_shape(BatchLayout& layout, const FileShape& shape, bool is_cut,
                 const TileChooser::Terms& terms) const {
    const Partition partition{shape.extent, layout.tile_sizes.at(shape)};
    for (size_t i = 0; i < request_.models.size(); ++i) {
      const Network network = request_.models[i].network();
      const Tiling tiling = tiling_of(network);
      ModelLayout& model = layout.models[i];
      const FileShape seen = seen_by_model(shape, i);
      if (is_cut && model.cut) {
        const CoarseTiles& first = model.coarse_tiles[shape] =
            choose_cut_tiles(*model.cut, request_.precisions[i], terms, seen,
                             Resampling{shape.extent, seen.extent}.size_of(partition.size))
                .first;
        raise_to_fit(model.capacity, *model.cut, tiling.periodic, first, partition, request_.needs.overlap,
                     mirrored_, seen.extent);
      } else {
        raise_to(model.capacity.whole,
                 tile_capacity(network, tiling, partition, request_.needs.overlap, mirrored_, seen.extent));
      }
    }
  }

  Attempt choose(const Workers& workers, const Memory& voxel_bytes, int cut_level) const {
    const double fixed = fixed_bytes();
    const TileChooser::Terms terms{
        workers, cores_, ranks_, device_.is_gpu() ? kGpuSpeed : cores_, request_.views(), volumes_,
        voxel_bytes.host, limit_.host - fixed,
        static_cast<int64_t>(std::min<double>(limit_.device / voxel_bytes.device, 0.5 * kMostGridVoxels)),
        /*trimmed=*/true,
        // The estimate of a voxel's bytes may be that much too low.
        0.6 * static_cast<double>(request_.kept_bytes)};
    const TileChooser chooser(network_, terms);
    Attempt attempt{.layout = {.workers = workers, .models = models_cut_at(cut_level)}};
    BatchLayout& layout = attempt.layout;
    int64_t tile_voxels = 0;
    double wanted_cache = 0;
    for (const auto& [shape, volumes] : shapes_) {
      const FileShape seen = seen_by_model(shape, costliest_);
      TileChoice choice = choose_on_file_grid(shape, terms, [&](const std::optional<Extent>& forced) {
        return forced ? chooser.assess(seen, clipped(*forced, seen.extent)) : chooser.best(seen);
      });
      bool is_cut = false;
      if (const std::optional<CutNetwork>& cut = layout.models[costliest_].cut) {
        const TileChoice other = choose_on_file_grid(shape, terms, [&](const std::optional<Extent>& forced) {
          return choose_cut_tiles(*cut, request_.precisions[costliest_], terms, seen, forced).last;
        });
        is_cut = other.nanoseconds <= choice.nanoseconds;
        if (is_cut) choice = other;
      }
      const Partition partition{shape.extent, layout.tile_sizes[shape] = choice.size};
      attempt.nanoseconds += choice.nanoseconds * static_cast<double>(volumes);
      layout.tiles += partition.count() * volumes;
      layout.cache_bytes = std::max(layout.cache_bytes, choice.cache_bytes);
      wanted_cache = std::max(wanted_cache, cache_for_rereading(shape, partition, workers, is_cut));
      tile_voxels = std::max(tile_voxels, voxel_count(choice.size));
      add_shape(layout, shape, is_cut, terms);
    }
    layout.form = form(static_cast<double>(layout.tiles) > volumes_);
    layout.workers.count = static_cast<int>(std::min<int64_t>(workers.count, layout.tiles));
    layout.workers.executors = std::min(workers.executors, layout.workers.count);

    attempt.needed = tile_memory(layout, tile_voxels);
    layout.plan_bytes =
        static_cast<size_t>(attempt.needed.host + (device_.is_gpu() ? attempt.needed.device : 0));
    const double spare = limit_.host - (attempt.needed.host += fixed);
    if (!request_.tile) attempt.needed.host += static_cast<double>(layout.cache_bytes);
    attempt.fits = attempt.needed.host <= limit_.host && attempt.needed.device <= limit_.device;
    wanted_cache = std::max(wanted_cache, 1.25 * static_cast<double>(layout.cache_bytes));
    layout.cache_bytes = static_cast<size_t>(std::clamp(spare, 0.0, wanted_cache));
    return attempt;
  }

  // A volume is surveyed before its tiles are read. It is decompressed once if those in hand are all kept.
  // A cut network reads it a third time, which is worth any memory that is spare. So is a stream, which would
  // otherwise go to a scratch file.
  double cache_for_rereading(const FileShape& shape, const Partition& partition, const Workers& workers,
                             bool is_cut) const {
    const double most_worth_keeping = std::max(0x1p28, is_cut ? limit_.host / 2 : 0);
    double bytes = 0;
    for (const auto& [grain, voxel_bytes] : shape.stores) {
      bytes += 1.25 *
               static_cast<double>(Partition{shape.extent, grain}.count() * voxel_count(grain) * voxel_bytes);
    }
    const double in_hand =
        std::min(volumes_, 2 + 2.0 * workers.count / static_cast<double>(partition.count()));
    return shape.is_stream || bytes * in_hand <= most_worth_keeping ? bytes * in_hand : 0;
  }

  const LayoutRequest& request_;
  const Device& device_;
  size_t costliest_;  // the model that tiles are chosen for
  Network network_;
  Memory limit_;
  int cores_;  // the least of any rank, since all must cut a shared volume alike
  int ranks_;
  std::map<FileShape, int64_t> shapes_;  // and how many volumes have each
  double volumes_ = 0;
  bool resamples_ = false;               // whether any model sees any file on another grid
  bool keeps_grids_ = false;             // whether all of them see any file on its own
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
    if (attempt.is_better_than(best)) best = attempt;
  }
  return best.layout;
}

}  // namespace ag

#include "predict/cleaner.h"

#include <atomic>

#include "base/pack.h"
#include "base/parallel.h"

namespace ag {
namespace {

[[noreturn]] void refuse_to_clean(const Volume& volume) {
  refuse(
      "{}: its predicted labels have too many components to clean up; raise `memory`, or pass `overrides` "
      "predict.clean_up=none",
      volume.name);
}

}  // namespace

class Cleaner::CleanedVolume final : public VolumeTask {
 public:
  CleanedVolume(const Cleaner& cleaner, std::unique_ptr<VolumeTask> task, const Volume& volume,
                const Partition& partition, int workers)
      : cleaner_(cleaner),
        task_(std::move(task)),
        volume_(volume),
        partition_(partition),
        workers_(workers),
        tiles_(partition.count()) {}

  std::string encode(const Box& tile, TileResult& result) override {
    Encoded encoded{cleaner_.pack(tile, result), ""};
    result.labels.clear();
    if (cleaner_.needs_.planes) encoded.second = task_->encode(tile, result);
    return ag::pack(encoded);
  }

  void collect(int64_t index, std::string_view bytes) override {
    auto encoded = ag::unpack<Encoded>(bytes);
    if (cleaner_.needs_.planes) task_->collect(index, encoded.second);
    if ((held_bytes_ += encoded.first.bytes()) > cleaner_.reserved_bytes_) refuse_to_clean(volume_);
    tiles_[index] = std::move(encoded.first);
  }

  // There is memory for as many tiles at once as there are workers.
  void finish() override {
    const ThreadScope threads(std::min(host_threads(), workers_));
    cleaner_.clean(volume_, tiles_);
    parallel_for(std::ssize(tiles_), [&](int64_t index) {
      TileResult result;
      cleaner_.unpack(tiles_, partition_, index, result);
      task_->collect(index, task_->encode(partition_.at(index), result));
    });
    tiles_ = std::vector<PackedRuns>();
    task_->finish();
  }

 private:
  using Encoded = std::pair<PackedRuns, std::string>;  // the labels, and what the task made of the planes

  const Cleaner& cleaner_;
  std::unique_ptr<VolumeTask> task_;
  const Volume& volume_;
  Partition partition_;
  int workers_;
  std::vector<PackedRuns> tiles_;
  std::atomic<size_t> held_bytes_ = 0;
};

class Cleaner::CleanedFile final : public FileTask {
 public:
  CleanedFile(const Cleaner& cleaner, std::unique_ptr<FileTask> task, int workers)
      : cleaner_(cleaner), task_(std::move(task)), workers_(workers) {}

  std::unique_ptr<VolumeTask> start(const Volume& volume, const Partition& tiles) override {
    return std::make_unique<CleanedVolume>(cleaner_, task_->start(volume, tiles), volume, tiles, workers_);
  }

  void finish() override { task_->finish(); }

 private:
  const Cleaner& cleaner_;
  std::unique_ptr<FileTask> task_;
  int workers_;
};

Cleaner::Cleaner(std::span<const Model> models, const TileNeeds& needs, std::span<const BatchFile> files,
                 size_t memory)
    : config_(models.front().config), rule_(component_rule_of(config_)), needs_(needs) {
  for (const Model& model : models) {
    ComponentRule own = component_rule_of(model.config);
    own.classes.resize(rule_.classes.size());
    rule_.foreground = std::min(rule_.foreground, own.foreground);
    for (size_t c = 0; c < own.classes.size(); ++c)
      rule_.classes[c] = std::min(rule_.classes[c], own.classes[c]);
  }
  // At worst every voxel is a component of a class and of the foreground, in lists with room to grow.
  constexpr size_t kWorstVoxelBytes = 8 * sizeof(Component);
  for (const BatchFile& file : files) {
    const size_t worst = kWorstVoxelBytes * voxel_count(file.shape.extent);
    reserved_bytes_ = std::max(reserved_bytes_, std::min(worst, memory / 8));
  }
}

TileNeeds Cleaner::needs() const {
  if (!is_on()) return needs_;
  // For a tile's runs in their several forms, if one starts at every tenth voxel.
  constexpr size_t kRunBytesPerVoxel = 8;
  TileNeeds needs = needs_;
  // Labels are handed on while the workers, with their own memory, go on to the next volume.
  needs.voxel_bytes += kRunBytesPerVoxel + sizeof(int16_t) + (needs_.planes ? 0 : needs_.voxel_bytes);
  needs.reserved_bytes += reserved_bytes_;
  return needs;
}

FileTaskMaker Cleaner::before(FileTaskMaker make_task, const Workers& workers) const {
  if (!is_on()) return make_task;
  return [this, make = std::move(make_task), count = workers.count](size_t index, bool is_home) {
    return std::make_unique<CleanedFile>(*this, make(index, is_home), count);
  };
}

PackedRuns Cleaner::pack(const Box& tile, const TileResult& result) const {
  return {find_runs(result.labels, result.box, config_.data.background_index()), tile};
}

void Cleaner::clean(const Volume& volume, std::span<PackedRuns> tiles) const {
  size_t spare = reserved_bytes_;
  for (const PackedRuns& tile : tiles) spare -= std::min(spare, tile.bytes());
  try {
    apply_clean_up(rule_, tiles, volume.grid_of({.extent = volume.extent}, config_.model.periodic()), spare);
  } catch (const TooManyComponents&) {
    refuse_to_clean(volume);
  }
}

void Cleaner::unpack(std::span<const PackedRuns> tiles, const Partition& partition, int64_t index,
                     TileResult& result) const {
  const Box box = result.box = grown(partition.at(index), needs_.overlap, partition.volume);
  result.labels.assign(voxel_count(box.extent), static_cast<int16_t>(config_.data.background_index()));
  const auto first = [&](int axis) { return box.origin[axis] / partition.size[axis]; };
  const auto last = [&](int axis) {
    return (box.origin[axis] + box.extent[axis] - 1) / partition.size[axis];
  };
  const Extent counts = partition.counts();
  for (int64_t z = first(0); z <= last(0); ++z) {
    for (int64_t y = first(1); y <= last(1); ++y) {
      for (int64_t x = first(2); x <= last(2); ++x)
        tiles[(z * counts[1] + y) * counts[2] + x].paint(box, result.labels);
    }
  }
}

}  // namespace ag

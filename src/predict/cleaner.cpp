#include "predict/cleaner.h"

#include "base/pack.h"
#include "base/parallel.h"
#include "data/objects.h"

namespace ag {

class Cleaner::CleanedVolume final : public VolumeTask {
 public:
  CleanedVolume(const Cleaner& cleaner, std::unique_ptr<VolumeTask> task, const Volume& volume,
                const Partition& partition, int workers)
      : cleaner_(cleaner),
        task_(std::move(task)),
        partition_(partition),
        workers_(workers),
        labels_(cleaner.hold(volume, partition)) {}

  std::string encode(const Box& tile, TileResult& result) override {
    Encoded encoded{labels_->encode(tile, result), ""};
    result.labels.clear();
    if (cleaner_.needs_.planes) encoded.second = task_->encode(tile, result);
    return pack(encoded);
  }

  void collect(int64_t index, std::string_view bytes) override {
    auto encoded = unpack<Encoded>(bytes);
    if (cleaner_.needs_.planes) task_->collect(index, encoded.second);
    labels_->add(index, encoded.first);
  }

  // There is memory for as many tiles at once as there are workers.
  void finish() override {
    const ThreadScope threads(std::min(host_threads(), workers_));
    labels_->settle();
    parallel_for(partition_.count(), [&](int64_t index) {
      TileResult result;
      labels_->fill(index, result);
      task_->collect(index, task_->encode(partition_.at(index), result));
    });
    labels_.reset();
    task_->finish();
  }

 private:
  using Encoded = std::pair<std::string, std::string>;  // the labels, and what the task made of the planes

  const Cleaner& cleaner_;
  std::unique_ptr<VolumeTask> task_;
  Partition partition_;
  int workers_;
  std::unique_ptr<HeldLabels> labels_;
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
    : model_(models.front()), rule_(component_rule_of(model_.config)), needs_(needs) {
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
    reserved_bytes_ = std::max(reserved_bytes_, std::min(worst, memory / (finds_objects() ? 3 : 8)));
  }
}

TileNeeds Cleaner::needs() const {
  if (!is_on()) return needs_;
  // For a tile's runs in their several forms, if one starts at every tenth voxel.
  constexpr size_t kRunBytesPerVoxel = 8;
  TileNeeds needs = needs_;
  if (finds_objects()) {
    needs.planes = true;
    needs.labels = false;
    needs.voxel_bytes += ObjectFinder::kVoxelBytes;
    needs.worker_bytes += ObjectFinder::kThreadBytes;
  }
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

std::unique_ptr<HeldLabels> Cleaner::hold(const Volume& volume, const Partition& tiles) const {
  const HeldLabelsRequest request{model_, volume, tiles, needs_.overlap, reserved_bytes_};
  return finds_objects() ? hold_to_find_objects(request) : hold_to_clean_up(request, rule_);
}

}  // namespace ag

#include "engine/batch.h"

#include <atomic>
#include <deque>
#include <thread>

#include "base/error.h"
#include "base/parallel.h"
#include "base/profiler.h"
#include "base/text.h"
#include "engine/interrupt.h"
#include "report/progress.h"

namespace ag {
namespace {

// Below this, sharing a volume's survey out costs the workers more than it saves.
constexpr int64_t kLargeVolume = 1 << 21;

struct OpenFile {
  BatchFile& record;
  std::unique_ptr<FileTask> task;
  std::atomic<int> volumes_left;
  std::atomic<bool> failed = false;
};

struct OpenVolume {
  std::shared_ptr<OpenFile> file;
  Volume volume;
  Partition tiles;
  std::vector<Scaling> scalings;
  std::unique_ptr<VolumeTask> task;
  std::atomic<int64_t> tiles_left;
};

struct Job {
  std::shared_ptr<OpenVolume> volume;
  int64_t tile;
};

class Batch {
 public:
  Batch(std::span<BatchFile> files, const Reading& reading, Predictor& predictor)
      : files_(files),
        reading_(reading),
        predictor_(predictor),
        crew_(predictor.layout().crew),
        cores_(host_threads()) {
    for (const BatchFile& file : files) {
      if (file.is_pending())
        all_voxels_ += static_cast<double>(voxel_count(file.shape.extent)) * file.volumes;
    }
  }

  void run(const FileTaskMaker& make_task) {
    std::vector<std::jthread> workers;
    or_stop([&] {
      for (int i = 0; i < crew_.workers; ++i) workers.emplace_back([this] { or_stop([&] { work(); }); });
      for (; current_ < files_.size(); ++current_) {
        if (files_[current_].is_pending()) feed(make_task);
      }
    });
    change([&] { closed_ = true; });
    workers.clear();
    set_host_threads(cores_);
    if (failure_) std::rethrow_exception(failure_);
    progress_.show_files(1, files_.size(), files_.size(), all_voxels_);
  }

 private:
  void change(const std::function<void()>& body) {
    const std::scoped_lock lock(mutex_);
    body();
    changed_.notify_all();
  }

  void or_stop(const std::function<void()>& body) {
    try {
      body();
    } catch (...) {
      change([&] { failure_ = failure_ ? failure_ : std::current_exception(); });
    }
  }

  static void or_fail(OpenFile& file, const std::function<void()>& body) {
    stop_if_interrupted();
    if (file.failed) return;
    const std::string error = input_error_of(body);
    if (!error.empty() && !file.failed.exchange(true)) note("error: " + (file.record.error = error));
  }

  void feed(const FileTaskMaker& make_task) {
    BatchFile& record = files_[current_];
    const std::shared_ptr<OpenFile> file(new OpenFile{record, make_task(current_), record.volumes});
    or_fail(*file, [&] {
      const auto source = std::make_shared<const VolumeFile>(record.path, reading_);
      const Model& model = predictor_.models().front();
      source->require_channels(model.inputs, model.target_channels(), "the model");
      if (source->extent() != record.shape.extent || source->volumes() != record.volumes) {
        refuse("{}: it has changed since it was checked", record.path.string());
      }
      for (int frame = 0; frame < record.volumes && !file->failed; ++frame) {
        const std::shared_ptr<OpenVolume> volume = survey(file, volume_of(source, frame, model.config.data));
        for (int64_t tile = 0; tile < volume->tiles.count() && !file->failed; ++tile) push({volume, tile});
      }
    });
  }

  std::shared_ptr<OpenVolume> survey(const std::shared_ptr<OpenFile>& file, Volume volume) const {
    const std::span<const Model> models = predictor_.models();
    const Busy busy(Phase::reading);
    set_host_threads(volume.voxels() >= kLargeVolume ? cores_ : 1);
    volume.survey = survey_of(volume, survey_plan(models, reading_.with_target));
    note_missing(volume);
    models.front().require_known_labels(volume);
    const Partition tiles{volume.extent, predictor_.layout().tile_sizes.at(file->record.shape)};
    std::shared_ptr<OpenVolume> open(new OpenVolume{file, std::move(volume), tiles, {}, {}, tiles.count()});
    for (const Model& model : models) open->scalings.push_back(model.normalization.scaling_of(open->volume));
    models.front().warn_if_unfamiliar(open->volume, open->scalings.front());
    const Busy creating(Phase::writing);
    open->task = file->task->start(open->volume, tiles);
    return open;
  }

  void push(Job job) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return failure_ || std::ssize(jobs_) < crew_.workers; });
    if (failure_) std::rethrow_exception(failure_);
    jobs_.push_back(std::move(job));
    changed_.notify_all();
    if (done_voxels_ < all_voxels_)
      progress_.show_files(done_voxels_ / all_voxels_, current_ + 1, files_.size(), done_voxels_);
  }

  std::optional<Job> pop(double finished_voxels) {
    std::unique_lock lock(mutex_);
    done_voxels_ += finished_voxels;
    changed_.wait(lock, [&] { return failure_ || closed_ || !jobs_.empty(); });
    if (failure_ || jobs_.empty()) return {};
    Job job = std::move(jobs_.front());
    jobs_.pop_front();
    changed_.notify_all();
    return job;
  }

  void work() {
    TileResult result;
    for (double voxels = 0; const std::optional<Job> job = pop(voxels);) {
      OpenVolume& open = *job->volume;
      const Box tile = open.tiles.at(job->tile);
      voxels = static_cast<double>(voxel_count(tile.extent));
      set_host_threads(crew_.threads);
      or_fail(*open.file, [&] {
        predictor_.predict(open.volume, open.scalings, tile, result);
        const Busy busy(Phase::writing);
        open.task->take(job->tile, tile, result);
        if (--open.tiles_left > 0) return;
        if (open.tiles.count() > crew_.workers) set_host_threads(cores_);
        open.task->finish();
        if (--open.file->volumes_left == 0) open.file->task->finish();
      });
    }
  }

  std::span<BatchFile> files_;
  const Reading& reading_;
  Predictor& predictor_;
  Crew crew_;
  int cores_;
  size_t current_ = 0;
  double all_voxels_ = 0;
  Progress progress_;

  std::mutex mutex_;  // over all that follows
  std::condition_variable changed_;
  std::deque<Job> jobs_;
  bool closed_ = false;
  std::exception_ptr failure_;
  double done_voxels_ = 0;
};

}  // namespace

SurveyPlan survey_plan(std::span<const Model> models, bool with_target) {
  const auto takes_peak = [](const Model& model) { return model.normalization.mode == Normalize::peak; };
  return {models.front().config.head(), with_target, std::ranges::any_of(models, takes_peak)};
}

void run_batch(std::span<BatchFile> files, const Reading& reading, Predictor& predictor,
               const FileTaskMaker& make_task) {
  reading.cache.set_capacity(predictor.layout().cache_bytes);
  catch_interrupts();
  Batch(files, reading, predictor).run(make_task);
}

void require_success(std::span<const BatchFile> files) {
  std::vector<std::string> failed;
  for (const BatchFile& file : files) {
    if (!file.error.empty()) failed.push_back(file.path.string());
  }
  if (!failed.empty())
    refuse("{} of {} failed: {}", failed.size(), count_of(files.size(), "file"), list_some(failed));
}

}  // namespace ag

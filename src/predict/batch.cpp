#include "predict/batch.h"

#include <thread>

#include "base/error.h"
#include "base/parallel.h"
#include "base/profiler.h"
#include "base/text.h"
#include "data/samples.h"
#include "predict/batch_progress.h"
#include "predict/batch_ranks.h"
#include "predict/file_errors.h"
#include "predict/tile_queue.h"

namespace ag {
namespace {

// A volume with fewer voxels is surveyed on one thread, since more would slow the workers by more than they
// save.
constexpr int64_t kLargeVolume = 1 << 21;

// Of the time that a volume takes through a cut network, for reports of progress.
constexpr double kFirstPassShare = 1.0 / 3;

// The volumes of a shared file whose tiles rank 0 still waits for, by frame.
using Awaited = std::map<int, std::shared_ptr<OpenVolume>>;

class Batch {
 public:
  Batch(std::span<BatchFile> files, const Reading& reading, Predictor& predictor, const Rollouts& rollouts,
        const FileTaskMaker& make_task, const Context& context)
      : files_(files),
        reading_(reading),
        predictor_(predictor),
        rollouts_(rollouts),
        make_task_(make_task),
        workers_(predictor.layout().workers),
        cores_(host_threads()),
        context_(context),
        progress_(files, context),
        errors_(context),
        queue_(workers_.count) {}

  void run() {
    const std::vector<int> owners = assign_owners(files_, predictor_.layout(), context_.ranks.size());
    const auto feed_those_of = [&](int owner, const Context& sharers) {
      for (size_t i = 0; i < files_.size(); ++i) {
        if (owners[i] == owner && files_[i].is_pending()) feed(i, sharers);
      }
    };
    std::vector<std::jthread> threads;
    queue_.abort_on_exception([&] {
      for (int i = 0; i < workers_.count && !is_one_tile(); ++i)
        threads.emplace_back([this, i] { queue_.abort_on_exception([&] { work(i); }); });
      feed_those_of(kAllRanks, context_);
      Context alone = context_.alone();
      alone.log = alone.log.unmuted();
      feed_those_of(context_.ranks.rank(), alone);
      if (is_one_tile()) {
        queue_.close();
        work(0);
      }
      queue_.wait_until_done();
    });
    queue_.close();
    threads.clear();
    queue_.throw_if_aborted();
    errors_.share(files_, owners);
    progress_.report_end();
  }

 private:
  // The calling thread then does the work itself, which saves a small array the starting of others.
  bool is_one_tile() const {
    return predictor_.layout().tiles == 1 && rollouts_.steps() == 1 && context_.ranks.size() == 1;
  }

  // Runs `body`, and returns false if the file has failed by now. All ranks that share the file call this
  // together, so that they all give it up at the same point.
  bool attempt(OpenFile& file, const std::function<void()>& body) {
    errors_.guard(file, body);
    if (!file.is_shared) return !file.failed;
    const std::string error = errors_.agree_on_error(file);
    if (error.empty()) return true;
    file.failed = true;
    queue_.wait_until_done();
    outbox_.clear();
    context_.log.note("error: " + (file.record.error = error));
    return false;
  }

  // Opens a file, and queues this rank's tiles of it. `sharers` has the ranks that work on it: all, or only
  // this one.
  void feed(size_t index, const Context& sharers) {
    const Ranks& ranks = sharers.ranks;
    BatchFile& record = files_[index];
    const std::shared_ptr<OpenFile> file(
        new OpenFile{record, ranks.size() > 1, make_task_(index, ranks.leads())});
    std::shared_ptr<const VolumeFile> source;
    bool sound = attempt(*file, [&] {
      const ProfileScope scope(context_.profiler, Phase::reading);
      source = reopen(record.path, record.stamps, reading_);
    });
    for (int frame = 0; sound && frame < record.volumes; ++frame)
      file->volumes_left += rollouts_.steps_from(*source, frame);
    Awaited awaited;
    int64_t jobs = 0;
    const auto feed_volume = [&](int frame, const RolloutStep& rollout) {
      std::shared_ptr<OpenVolume> volume;
      sound = attempt(*file, [&] { volume = survey(file, source, frame, rollout, sharers); });
      std::shared_ptr<const CoarseResults> coarse;
      if (sound) sound = attempt(*file, [&] { coarse = coarse_results(*volume, index, sharers); });
      if (sound && file->is_shared && ranks.leads()) awaited[frame] = volume;
      for (int64_t tile = 0; sound && tile < volume->tiles.count(); ++tile) {
        if (ranks.is_mine(jobs++)) {
          queue_.push({volume, tile, coarse});
          progress_.report(index);
        }
        if (jobs % ranks.size() == 0) sound = attempt(*file, [&] { collect_shared_tiles(*file, awaited); });
      }
    };
    const int together = rollouts_.side_by_side(record);
    for (int first = 0; sound && first < record.volumes; first += together) {
      std::vector<std::shared_ptr<PredictedStates>> states(std::min(together, record.volumes - first));
      for (int step = 0; sound && step < rollouts_.steps(); ++step) {
        if (rollouts_.steps() > 1) queue_.wait_until_done();
        for (int i = 0; sound && i < std::ssize(states); ++i) {
          const int steps = rollouts_.steps_from(*source, first + i);
          if (step == 0) states[i] = rollouts_.new_states(record);
          if (step < steps) feed_volume(first + i, {step, step + 1 == steps, 0, states[i]});
        }
      }
    }
    note_missing(record.path, file->missing, sharers.log);
    if (sound && !file->has_voxels) {
      sharers.log.note(fmt::format("warning: {}: every voxel is outside the mask or has a missing input",
                                   record.path.string()));
    }
    if (!sound || !file->is_shared) return;
    queue_.wait_until_done();
    attempt(*file, [&] { collect_shared_tiles(*file, awaited); });
  }

  std::shared_ptr<OpenVolume> survey(const std::shared_ptr<OpenFile>& file,
                                     const std::shared_ptr<const VolumeFile>& source, int frame,
                                     const RolloutStep& rollout, const Context& sharers) const {
    const ProfileScope scope(context_.profiler, Phase::reading);
    const std::span<const Model> models = predictor_.models();
    Volume volume = volume_of(source, frame, reading_.config.data);
    volume.rollout = rollout;
    const bool has_idle_workers = files_.size() == 1 && frame == 0;
    const ThreadScope threads(volume.voxels() >= kLargeVolume || has_idle_workers ? cores_ : 1);
    SurveyPlan plan = survey_plan(models, reading_.with_target);
    plan.ranks = sharers.ranks;
    // Only a file records what it was made from, and arrays in memory are never written to one.
    plan.with_input_digest =
        rollout.step == 0 && (!reading_.samples || !reading_.samples->find(file->record.path));
    plan.watch = [&](const auto&... /*piece*/) { context_.stop.throw_if_requested(); };
    volume.survey = survey_of(volume, plan);
    if (source->frame_of(frame).step >= reading_.config.data.longest_lag())
      file->missing += volume.survey.missing;
    const bool volume_has_voxels = volume.survey.input.front().count > 0;
    file->has_voxels |= volume_has_voxels;
    models.front().require_known_labels(volume);
    const Partition tiles = predictor_.tiles_of(file->record);
    std::shared_ptr<OpenVolume> open(new OpenVolume{file, std::move(volume), tiles, {}, {}, tiles.count()});
    open->scalings = predictor_.scalings_of(open->volume, plan);
    // The later steps of a rollout see the model's own predictions, for which the file is not to blame.
    if (!file->has_warned && volume_has_voxels && rollout.step == 0)
      file->has_warned = models.front().warn_if_unfamiliar(open->volume, open->scalings.front(), sharers.log);
    const ProfileScope creating(context_.profiler, Phase::writing);
    open->task = file->task->start(open->volume, tiles);
    return open;
  }

  // There is memory for those of one volume, so the tiles of the one before must be finished.
  std::shared_ptr<const CoarseResults> coarse_results(const OpenVolume& open, size_t index,
                                                      const Context& sharers) {
    const BatchFile& record = open.file->record;
    const int views = predictor_.cut_views(record);
    if (views > 0) queue_.wait_until_done();
    const auto count = [&, caller = std::this_thread::get_id()](const Box& tile) {
      progress_.count(tile, kFirstPassShare / views);
      if (std::this_thread::get_id() == caller) progress_.report(index);
    };
    return std::make_shared<CoarseResults>(
        predictor_.coarse_results(record, open.volume, open.scalings, sharers, count));
  }

  // A worker's loop.
  void work(int worker) {
    const ThreadScope threads(workers_.threads);
    TileResult& result = predictor_.result_of(worker);
    while (std::optional<TileJob> job = queue_.pop()) {
      OpenVolume& open = *job->volume;
      const Box tile = open.tiles.at(job->tile);
      errors_.guard(*open.file, [&] {
        if (open.file->failed) return;
        predictor_.predict(open.volume, open.scalings, *job->coarse, tile, result, open.task->whole_planes());
        const ProfileScope scope(context_.profiler, Phase::writing);
        std::string encoded = open.task->encode(tile, result);
        if (!open.file->is_shared) return collect(open, job->tile, encoded);
        outbox_.add(open.volume.frame, job->tile, std::move(encoded));
      });
      progress_.count(tile, predictor_.cut_views(open.file->record) > 0 ? 1 - kFirstPassShare : 1);
      job->coarse.reset();
      queue_.mark_done();
    }
  }

  // The last tile finishes its volume, and the last volume its file.
  void collect(OpenVolume& open, int64_t tile, std::string_view encoded) const {
    open.task->collect(tile, encoded);
    if (--open.tiles_left > 0) return;
    const ThreadScope threads(open.tiles.count() > workers_.count ? cores_ : host_threads());
    open.task->finish();
    if (--open.file->volumes_left == 0) open.file->task->finish();
  }

  // Rank 0 collects the tiles that the workers of all ranks have finished so far.
  void collect_shared_tiles(const OpenFile& file, Awaited& awaited) {
    if (!file.is_shared) return;
    outbox_.gather(context_, [&](int frame, int64_t tile, std::string_view encoded) {
      collect(*awaited.at(frame), tile, encoded);
      if (awaited.at(frame)->tiles_left == 0) awaited.erase(frame);
    });
  }

  std::span<BatchFile> files_;
  const Reading& reading_;
  Predictor& predictor_;
  const Rollouts& rollouts_;
  const FileTaskMaker& make_task_;
  Workers workers_;
  int cores_;
  const Context& context_;
  BatchProgress progress_;
  FileErrors errors_;
  TileOutbox outbox_;
  TileQueue queue_;
};

}  // namespace

SurveyPlan survey_plan(std::span<const Model> models, bool with_target) {
  const Config& config = models.front().config;
  SurveyPlan plan{.head = config.head(), .with_target = with_target, .direction = config.data.direction};
  for (const Model& model : models) model.normalization.prepare(plan);
  return plan;
}

void run_batch(std::span<BatchFile> files, const Reading& reading, Predictor& predictor,
               const Rollouts& rollouts, const FileTaskMaker& make_task, const Context& context) {
  reading.cache.read_files_once();
  reading.cache.set_capacity(predictor.layout().cache_bytes);
  context.stop.set_unsaved_work(true);
  Batch(files, reading, predictor, rollouts, make_task, context).run();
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

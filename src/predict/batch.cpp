#include "predict/batch.h"

#include <atomic>
#include <deque>
#include <thread>

#include "base/error.h"
#include "base/parallel.h"
#include "base/profiler.h"
#include "base/text.h"

namespace ag {
namespace {

// Below this, sharing a volume's survey out costs the workers more than it saves.
constexpr int64_t kLargeVolume = 1 << 21;

constexpr int kAllRanks = -1;

struct OpenFile {
  BatchFile& record;
  bool is_shared;  // between the ranks, of which 0 is then its home
  std::unique_ptr<FileTask> task;
  std::atomic<int> volumes_left;
  std::atomic<bool> failed = false;
  int64_t missing = 0;
  bool has_voxels = false;
  bool has_warned = false;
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

// Frames, tiles and their digests, on their way to rank 0.
using Outbox = std::vector<std::tuple<int, int64_t, std::string>>;
using Awaited = std::map<int, std::shared_ptr<OpenVolume>>;

// The largest files first, each to the rank that has least so far.
std::vector<int> deal_out(std::span<const BatchFile> files, const BatchLayout& layout, int ranks) {
  std::vector<size_t> order(files.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t i) { return files[i].pending_voxels(); });
  const double all = std::transform_reduce(files.begin(), files.end(), 0.0, std::plus(),
                                           std::mem_fn(&BatchFile::pending_voxels));
  std::vector<double> loads(ranks);
  std::vector<int> owners(files.size());
  for (const size_t i : order) {
    const BatchFile& file = files[i];
    const bool is_large = loads.size() > 1 && file.pending_voxels() > all / 4 / ranks;
    if (is_large && (file.volumes > 1 || layout.tile_sizes.at(file.shape) != file.shape.extent)) {
      owners[i] = kAllRanks;
      continue;
    }
    owners[i] = static_cast<int>(std::ranges::min_element(loads) - loads.begin());
    loads[owners[i]] += file.pending_voxels();
  }
  return owners;
}

class Batch {
 public:
  Batch(std::span<BatchFile> files, const Reading& reading, Predictor& predictor,
        const FileTaskMaker& make_task, const Context& context)
      : files_(files),
        reading_(reading),
        predictor_(predictor),
        make_task_(make_task),
        workers_(predictor.layout().workers),
        cores_(host_threads()),
        context_(context),
        ranks_(context.ranks),
        all_voxels_(std::transform_reduce(files.begin(), files.end(), 0.0, std::plus(),
                                          std::mem_fn(&BatchFile::pending_voxels))),
        progress_(context.log) {}

  void run() {
    const std::vector<int> owners = deal_out(files_, predictor_.layout(), ranks_.size());
    const auto feed_those_of = [&](int owner, const Context& sharers) {
      for (current_ = 0; current_ < files_.size(); ++current_) {
        if (owners[current_] == owner && files_[current_].is_pending()) feed(sharers);
      }
    };
    std::vector<std::jthread> threads;
    or_stop([&] {
      for (int i = 0; i < workers_.count; ++i) threads.emplace_back([this] { or_stop([&] { work(); }); });
      feed_those_of(kAllRanks, context_);
      Context alone = context_.alone();
      alone.log = alone.log.unmuted();
      feed_those_of(ranks_.rank(), alone);
      wait_for_workers();
    });
    change([&] { closed_ = true; });
    threads.clear();
    if (failure_) std::rethrow_exception(failure_);
    std::map<size_t, std::string> errors;
    for (size_t i = 0; i < files_.size(); ++i) {
      if (owners[i] == ranks_.rank() && !files_[i].error.empty()) errors[i] = files_[i].error;
    }
    for (const auto& of_rank : ranks_.all_gather(errors)) {
      for (const auto& [index, error] : of_rank) files_[index].error = error;
    }
    report_progress(1, files_.size(), all_voxels_);
  }

 private:
  void report_progress(double done, size_t file, double voxels) const {
    progress_.report(done, fmt::format("file {}/{}", file, files_.size()), voxels);
  }

  void change(const std::function<void()>& body) {
    const std::scoped_lock lock(mutex_);
    body();
    changed_.notify_all();
  }

  // Throws what has ended the batch, if anything has.
  std::unique_lock<std::mutex> wait_until(const std::function<bool()>& holds) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return failure_ || holds(); });
    if (failure_) std::rethrow_exception(failure_);
    return lock;
  }

  void wait_for_workers() {
    wait_until([&] { return unfinished_jobs_ == 0; });
  }

  void or_stop(const std::function<void()>& body) {
    try {
      body();
    } catch (...) {
      change([&] { failure_ = failure_ ? failure_ : std::current_exception(); });
    }
  }

  void or_fail(OpenFile& file, const std::function<void()>& body) {
    context_.stop.throw_if_requested();
    if (const std::string error = input_error_of(body); !error.empty()) {
      change([&] {
        if (file.failed.exchange(true)) return;
        file.record.error = error;
        if (!file.is_shared) context_.log.unmuted().note("error: " + error);
      });
    }
  }

  // Says whether the file is still sound, on which all ranks that share it agree.
  bool attempt(OpenFile& file, const std::function<void()>& body) {
    or_fail(file, body);
    if (!file.is_shared) return !file.failed;
    std::string own;
    change([&] { own = file.record.error; });
    const std::string error = std::ranges::max(ranks_.all_gather(own));
    if (error.empty()) return true;
    file.failed = true;
    wait_for_workers();
    outbox_.clear();
    context_.log.note("error: " + (file.record.error = error));
    return false;
  }

  // `sharers` has all ranks, or only this one.
  void feed(const Context& sharers) {
    const Ranks& ranks = sharers.ranks;
    BatchFile& record = files_[current_];
    const std::shared_ptr<OpenFile> file(
        new OpenFile{record, ranks.size() > 1, make_task_(current_, ranks.leads()), record.volumes});
    std::shared_ptr<const VolumeFile> source;
    bool sound = attempt(*file, [&] {
      const ProfileScope scope(context_.profiler, Phase::reading);
      source = reopen(record.path, record.stamps, reading_);
    });
    Awaited awaited;
    int64_t jobs = 0;
    for (int frame = 0; sound && frame < record.volumes; ++frame) {
      std::shared_ptr<OpenVolume> volume;
      sound = attempt(*file, [&] { volume = survey(file, source, frame, sharers); });
      if (sound && file->is_shared && ranks.leads()) awaited[frame] = volume;
      for (int64_t tile = 0; sound && tile < volume->tiles.count(); ++tile) {
        if (ranks.is_mine(jobs++)) push({volume, tile});
        if (jobs % ranks.size() == 0) sound = attempt(*file, [&] { send_home(*file, awaited); });
      }
    }
    note_missing(record.path, file->missing, sharers.log);
    if (sound && !file->has_voxels) {
      sharers.log.note(fmt::format("warning: {}: every voxel is outside the mask or has a missing input",
                                   record.path.string()));
    }
    if (!sound || !file->is_shared) return;
    wait_for_workers();
    attempt(*file, [&] { send_home(*file, awaited); });
  }

  std::shared_ptr<OpenVolume> survey(const std::shared_ptr<OpenFile>& file,
                                     const std::shared_ptr<const VolumeFile>& source, int frame,
                                     const Context& sharers) const {
    const ProfileScope scope(context_.profiler, Phase::reading);
    const std::span<const Model> models = predictor_.models();
    Volume volume = volume_of(source, frame, reading_.config.data);
    const ThreadScope threads(volume.voxels() >= kLargeVolume ? cores_ : 1);
    SurveyPlan plan = survey_plan(models, reading_.with_target);
    plan.ranks = sharers.ranks;
    volume.survey = survey_of(volume, plan);
    file->missing += volume.survey.missing;
    file->has_voxels |= volume.survey.input.front().count > 0;
    models.front().require_known_labels(volume);
    const Partition tiles = predictor_.tiles_of(file->record);
    std::shared_ptr<OpenVolume> open(new OpenVolume{file, std::move(volume), tiles, {}, {}, tiles.count()});
    open->scalings = predictor_.scalings_of(open->volume);
    if (!file->has_warned)
      file->has_warned = models.front().warn_if_unfamiliar(open->volume, open->scalings.front(), sharers.log);
    const ProfileScope creating(context_.profiler, Phase::writing);
    open->task = file->task->start(open->volume, tiles);
    return open;
  }

  void push(Job job) {
    const std::unique_lock lock = wait_until([&] { return std::ssize(jobs_) < workers_.count; });
    jobs_.push_back(std::move(job));
    ++unfinished_jobs_;
    changed_.notify_all();
    const double voxels = done_voxels_ * ranks_.size();
    if (voxels < all_voxels_) report_progress(voxels / all_voxels_, current_ + 1, voxels);
  }

  std::optional<Job> pop() {
    const std::unique_lock lock = wait_until([&] { return closed_ || !jobs_.empty(); });
    if (jobs_.empty()) return {};
    Job job = std::move(jobs_.front());
    jobs_.pop_front();
    changed_.notify_all();
    return job;
  }

  void work() {
    const ThreadScope threads(workers_.threads);
    TileResult result;
    while (const std::optional<Job> job = pop()) {
      OpenVolume& open = *job->volume;
      const Box tile = open.tiles.at(job->tile);
      or_fail(*open.file, [&] {
        if (open.file->failed) return;
        predictor_.predict(open.volume, open.scalings, tile, result);
        const ProfileScope scope(context_.profiler, Phase::writing);
        std::string digest = open.task->digest(tile, result);
        if (!open.file->is_shared) return absorb(open, job->tile, digest);
        change([&] { outbox_.emplace_back(open.volume.frame, job->tile, std::move(digest)); });
      });
      change([&] {
        --unfinished_jobs_;
        done_voxels_ += static_cast<double>(voxel_count(tile.extent));
      });
    }
  }

  void absorb(OpenVolume& open, int64_t tile, std::string_view digest) const {
    open.task->absorb(tile, digest);
    if (--open.tiles_left > 0) return;
    const ThreadScope threads(open.tiles.count() > workers_.count ? cores_ : host_threads());
    open.task->finish();
    if (--open.file->volumes_left == 0) open.file->task->finish();
  }

  // Whatever the workers of all ranks have finished so far.
  void send_home(const OpenFile& file, Awaited& awaited) {
    if (!file.is_shared) return;
    Outbox ready;
    change([&] { ready.swap(outbox_); });
    ranks_.gather(pack(ready), [&](std::string_view bytes) {
      const ProfileScope scope(context_.profiler, Phase::writing);
      for (const auto& [frame, tile, digest] : unpack<Outbox>(bytes)) {
        absorb(*awaited.at(frame), tile, digest);
        if (awaited.at(frame)->tiles_left == 0) awaited.erase(frame);
      }
    });
  }

  std::span<BatchFile> files_;
  const Reading& reading_;
  Predictor& predictor_;
  const FileTaskMaker& make_task_;
  Workers workers_;
  int cores_;
  const Context& context_;
  const Ranks& ranks_;
  double all_voxels_;
  size_t current_ = 0;
  ProgressReporter progress_;

  std::mutex mutex_;  // over all that follows, and the errors of open files
  std::condition_variable changed_;
  std::deque<Job> jobs_;
  int unfinished_jobs_ = 0;
  Outbox outbox_;
  bool closed_ = false;
  std::exception_ptr failure_;
  double done_voxels_ = 0;
};

}  // namespace

SurveyPlan survey_plan(std::span<const Model> models, bool with_target) {
  const Config& config = models.front().config;
  SurveyPlan plan{.head = config.head(), .with_target = with_target, .direction = config.data.direction};
  for (const Model& model : models) model.normalization.prepare(plan);
  return plan;
}

void run_batch(std::span<BatchFile> files, const Reading& reading, Predictor& predictor,
               const FileTaskMaker& make_task, const Context& context) {
  reading.cache.set_capacity(predictor.layout().cache_bytes);
  context.stop.set_unsaved_work(true);
  Batch(files, reading, predictor, make_task, context).run();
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

#include "experiment/sweep_data.h"

#include <fstream>
#include <set>

#include "base/error.h"
#include "base/pack.h"
#include "base/parallel.h"
#include "config/writer.h"
#include "data/forecast_time.h"
#include "data/hold_out.h"
#include "data/labels.h"
#include "inputs/inputs.h"
#include "kernels/math/random.h"
#include "storage/digest.h"
#include "train/fine_tuning.h"

namespace ag {
namespace {

namespace fs = std::filesystem;
using Sources = std::map<fs::path, storage::FileStamp>;

// What a setting's score is taken over, and how. Scores compare only where all of this is equal.
struct Benchmark {
  uint64_t places = 0;   // a digest of the files, time steps and boxes
  uint64_t targets = 0;  // and of the targets there, as they are counted
  bool is_slab = false;
  Head head = Head::softmax;
  std::optional<int64_t> background;  // the class that means over classes leave out
  std::vector<ClassRegion> regions;
};

struct StartModel {
  Model outline;
  uint64_t digest = 0;
};

StartModel read_start(const fs::path& path) {
  StartModel start{open_model(path, {})};
  std::ifstream file(path, std::ios::binary);
  for (std::vector<char> part(1 << 20); file.read(part.data(), std::ssize(part)).gcount() > 0;)
    start.digest = storage::add_to_digest(start.digest, std::as_bytes(std::span(part).first(file.gcount())));
  return start;
}

// Few items are each shared out over the threads, and many a thread each.
void for_each_index(int64_t count, const std::function<void(int64_t)>& body) {
  if (count >= int64_t{4} * host_threads()) return parallel_for(count, body);
  for (int64_t i = 0; i < count; ++i) body(i);
}

// Equal for settings that read the same values from the same files.
std::string way_of_reading(const SweepSetting& setting) {
  Config config{.data = setting.config.data};
  config.data.validation_fraction = 0;
  config.data.normalize.reset();
  return fmt::format("{} {} {}", setting.files->digest, static_cast<int>(setting.config.head()),
                     format_config(config, "."));
}

// The volumes of the settings that have one way of reading.
class SurveyedFiles {
 public:
  SurveyedFiles(const SweepSetting& setting, bool heads_differ, size_t memory)
      : config_(setting.config), files_(*setting.files), cache_(memory) {
    static_cast<void>(input_error_of([&] {
      const VolumeFile first(files_.train.front(), reading_);
      reading_.inputs = first.input_channels();
      targets_ = first.target_channels();
    }));
    // One channel of flags is scored as two classes are, so it is read as those where both kinds of loss
    // occur.
    if (heads_differ && config_.head() == Head::sigmoid && targets_ == 1) config_.train.loss = LossKind::dice;
  }

  void read(Sources& sources, std::vector<std::string>& problems) {
    train_ = read_all(files_.train, reading_, sources, problems);
    validation_reading_.inputs = reading_.inputs;
    validation_ = read_all(files_.validation, validation_reading_, sources, problems);
    if (!validation_.empty() || config_.data.validation_target.empty()) return;
    // Folds and held-out data are scored against that target.
    train_ = read_all(files_.train, validation_reading_, sources, problems);
  }

  uint64_t contents() const { return contents_; }

  Benchmark benchmark_of(const Config& config, bool has_folds, const Model* start) {
    const auto key = std::pair(config.data.validation_fraction, config.model.boundary);
    if (!held_out_.contains(key)) held_out_[key] = validation_of(config, has_folds);
    Benchmark benchmark = held_out_[key];
    // A slab lies at the end of an axis, and a run may see that axis reversed.
    const auto& direction =
        config.data.direction || !start ? config.data.direction : start->config->data.direction;
    if (benchmark.is_slab && direction) benchmark.places += digest_of_text(pack(*direction));
    benchmark.head = config_.head();
    if (benchmark.head != Head::softmax) return benchmark;
    benchmark.regions = config.data.regions;
    DataConfig data = config.data;
    const std::vector<int64_t> labels(labels_.begin(), labels_.end());
    if (start) take_classes(data, *start, labels);
    // What is wrong with the classes will fail the run, which then has no score.
    static_cast<void>(input_error_of([&] { resolve_classes(data, labels, ""); }));
    benchmark.background = config.head() == Head::sigmoid ? 0 : data.background_class();
    return benchmark;
  }

 private:
  struct FileRead {
    std::vector<Volume> volumes;
    std::vector<storage::FileStamp> stamps;
    uint64_t digest = 0;  // of its values, and of what its coordinates mean to a run
    std::string problem;
  };

  void survey(Volume& volume) const { volume.survey = survey_of(volume, {config_.head(), true}); }

  // A file is opened again if it is read later, since a process may have only so many open.
  FileRead read_file(const fs::path& path, const Reading& reading) const {
    const auto open = [&reading, path] { return std::make_shared<const VolumeFile>(path, reading); };
    const auto file = open();
    if (reading_.inputs > 0) file->require_channels(reading_.inputs, targets_, files_.train.front().string());
    FileRead read{std::vector<Volume>(file->volumes()), file->stamps()};
    for_each_index(file->volumes(), [&](int64_t frame) {
      Volume& volume = read.volumes[frame] = volume_of(file, static_cast<int>(frame), config_.data);
      survey(volume);
      volume.open = open;
    });
    std::string facts =
        pack(std::tuple(file->extent(), file->first_input().spacing().value_or(Spacing{}),
                        seconds_in_steps(file->coordinate('t'), config_.data.lead).value_or(0)));
    for (const std::optional<Direction> direction : file->directions().along)
      facts += pack(direction ? static_cast<int>(*direction) : -1);
    for (const Volume& volume : read.volumes)
      facts += pack(std::pair(volume.survey.input_digest, volume.survey.target_digest));
    read.digest = digest_of_text(facts);
    return read;
  }

  std::vector<Volume> read_all(std::span<const fs::path> paths, const Reading& reading, Sources& sources,
                               std::vector<std::string>& problems) {
    std::vector<FileRead> files(paths.size());
    for_each_index(std::ssize(paths), [&](int64_t i) {
      files[i].problem = input_error_of([&] { files[i] = read_file(paths[i], reading); });
    });
    std::vector<Volume> volumes;
    for (FileRead& file : files) {
      if (std::ranges::count(problems, file.problem) == 0) problems.push_back(file.problem);
      for (const storage::FileStamp& stamp : file.stamps) sources.emplace(stamp.path(), stamp);
      contents_ = math::derive_key(contents_, file.digest);
      for (Volume& volume : file.volumes) {
        for (const auto& [label, count] : volume.survey.label_counts) labels_.insert(label);
        volumes.push_back(std::move(volume));
      }
    }
    return volumes;
  }

  // Folds validate on every training file in turn, and the files' order decides which go together.
  Benchmark validation_of(const Config& config, bool has_folds) const {
    std::vector<Volume> held = has_folds ? train_ : validation_;
    if (held.empty()) {
      std::vector<Volume> kept = train_;
      hold_out(kept, held, config);
    }
    Benchmark benchmark;
    for (uint64_t i = 0; i < held.size(); ++i) {
      Volume& volume = held[i];
      benchmark.is_slab = volume.cut != AxisFlags{};
      if (benchmark.is_slab) survey(volume);
      const uint64_t place = digest_of_text(pack(std::tuple(
          fs::canonical(volume.file), volume.frame, volume.origin, volume.extent, has_folds ? i : 0)));
      benchmark.places += place;
      benchmark.targets += math::derive_key(place, volume.survey.target_digest);
    }
    return benchmark;
  }

  Config config_;
  const SweepFiles& files_;
  storage::BlockCache cache_;
  Reading reading_{config_, cache_, true};
  Reading validation_reading_{.config = config_, .cache = cache_, .with_target = true, .validates = true};
  int targets_ = 0;
  uint64_t contents_ = 0;
  std::vector<Volume> train_;
  std::vector<Volume> validation_;
  std::set<int64_t> labels_;
  std::map<std::pair<double, std::array<Boundary, 3>>, Benchmark> held_out_;
};

// Empty if there is none.
std::string_view difference_between(const Benchmark& a, const Benchmark& b) {
  if (a.places != b.places) {
    return "on different data. To validate all on the same, name those files in data.validation, without "
           "sweep.folds";
  }
  if (a.head != b.head || a.background != b.background || a.regions != b.regions)
    return "over different classes";
  if (a.targets != b.targets) {
    return "against different targets, or over different voxels. A voxel counts unless it is masked or "
           "ignored, or lacks an input";
  }
  return {};
}

void require_comparable(const SweepPlan& plan, std::span<const Benchmark> benchmarks) {
  // The first setting that differs from the first of all usually does so in one key, which is the cause.
  for (size_t i = 1; i < benchmarks.size(); ++i) {
    std::string_view difference = difference_between(benchmarks.front(), benchmarks[i]);
    if (difference.empty()) continue;
    if (plan.settings[i].config.data.longest_lag() != plan.settings.front().config.data.longest_lag()) {
      difference =
          "from different time steps, as a longer history starts later. Histories compare if they reach "
          "equally far back";
    }
    std::vector<std::string> first = plan.settings.front().values;
    std::vector<std::string> other = plan.settings[i].values;
    for (size_t k = 0; k < first.size(); ++k) {
      if (first[k] == other[k]) first[k] = other[k] = "";
    }
    refuse(
        "{}: runs with {} and runs with {} cannot be ranked together, since they would be scored {}.\n"
        "To try both, do a sweep for each: `overrides` KEY=VALUE fixes a swept key",
        plan.config.string(), describe_values(plan.keys, first), describe_values(plan.keys, other),
        difference);
  }
}

}  // namespace

SweepData::SweepData(const SweepPlan& plan, size_t memory)
    : plan_(plan), memory_(memory), contents_(plan.settings.size()) {
  constexpr size_t kLargestCache = size_t{1} << 30U;
  std::vector<std::string> problems;
  std::map<std::string, std::vector<size_t>> ways;
  std::map<fs::path, StartModel> starts;
  std::set<Head> heads;
  for (size_t i = 0; i < plan.settings.size(); ++i) {
    const Config& config = plan.settings[i].config;
    ways[way_of_reading(plan.settings[i])].push_back(i);
    heads.insert(config.head());
    if (!config.train.start_from) continue;
    const fs::path path = config.train.start_from->path();
    if (sources_.emplace(path, storage::FileStamp(path)).second)
      problems.push_back(input_error_of([&] { starts.emplace(path, read_start(path)); }));
  }
  std::vector<Benchmark> benchmarks(plan.settings.size());
  for (const auto& [way, settings] : ways) {
    SurveyedFiles files(plan.settings[settings.front()], heads.size() > 1,
                        std::min(memory / 2, kLargestCache));
    files.read(sources_, problems);
    if (!std::ranges::all_of(problems, &std::string::empty)) continue;
    const uint64_t values = files.contents();
    for (const size_t i : settings) {
      const Config& config = plan.settings[i].config;
      const StartModel* start =
          config.train.start_from ? &starts.at(config.train.start_from->path()) : nullptr;
      contents_[i] = math::derive_key(values, start ? start->digest : 0);
      benchmarks[i] = files.benchmark_of(config, plan.folds.has_value(), start ? &start->outline : nullptr);
    }
  }
  refuse_problems(problems);
  require_comparable(plan, benchmarks);
}

std::vector<std::string> SweepData::changed_files() {
  std::vector<std::string> modified;
  for (const auto& source : sources_) {
    if (!input_error_of([&] { source.second.require_unchanged(); }).empty()) modified.push_back(source.first);
  }
  if (modified.empty()) return {};
  std::optional<SweepData> now;
  if (!input_error_of([&] { now.emplace(plan_, memory_); }).empty() || now->contents_ != contents_)
    return modified;
  sources_ = now->sources_;
  return {};
}

}  // namespace ag

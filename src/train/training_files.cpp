#include "train/training_files.h"

#include <deque>
#include <mutex>

#include "base/error.h"
#include "data/files.h"
#include "data/forecast_time.h"
#include "data/pairing.h"
#include "data/samples.h"

namespace ag {
namespace {

// What the first training file settles for the model.
void take_conventions(Model& model, DataConfig& data, const VolumeFile& file, Orientation orientation) {
  model.axes = file.first_input().axes().letters;
  if (data.task == Task::regress) model.target_units = units_of(file.targets());
  model.lead_seconds = seconds_in_steps(file.coordinate('t'), data.timed_steps());
  model.lagged_channels.assign(file.lagged_channels().begin(), file.lagged_channels().end());
  if (data.direction || orientation == Orientation::stored) return;
  const FileDirections own = file.directions().is_anatomical ? FileDirections() : file.directions();
  std::ranges::transform(own.along, data.direction.emplace().begin(),
                         [](std::optional<Direction> way) { return way.value_or(Direction::ascending); });
}

// A clock may have been chosen for the run, so its channels need no names.
void require_named_channels(const VolumeFile& file, const Model& model) {
  const DataConfig& data = model.config->data;
  const size_t named = data.channel_names.size();
  const size_t hands = data.uniform_channels() - data.scalars.size();
  if (named > 0 && static_cast<int>(named + hands) != file.input_channels())
    file.require_channels(static_cast<int>(named), model.target_channels(), "data.channel_names");
}

// Opening a file takes time for each of its groups and steps, so doing that for each of them would take its
// square. They are surveyed in order, so it is enough to keep the last few files.
class RecentFiles {
 public:
  std::shared_ptr<const VolumeFile> open(const std::filesystem::path& path,
                                         std::span<const storage::FileStamp> stamps, const Reading& reading) {
    constexpr size_t kKept = 4;
    const auto find = [&]() -> std::shared_ptr<const VolumeFile> {
      const auto found = std::ranges::find_if(files_, [&](const auto& kept) { return kept.first == path; });
      return found == files_.end() ? nullptr : found->second;
    };
    std::unique_lock lock(mutex_);
    if (auto kept = find()) return kept;
    lock.unlock();
    std::shared_ptr<const VolumeFile> file = reopen(path, stamps, reading);
    if (file->volumes() == 1) return file;
    lock.lock();
    if (!find()) files_.emplace_back(path, file);
    if (files_.size() > kKept) files_.pop_front();
    return file;
  }

 private:
  std::mutex mutex_;
  std::deque<std::pair<std::filesystem::path, std::shared_ptr<const VolumeFile>>> files_;
};

}  // namespace

void TrainingFiles::configure(size_t host_memory, Orientation orientation) {
  constexpr size_t kMostSurveyCache = size_t{1} << 30U;
  // Any further file is opened whenever it is read, since each takes a descriptor and about a megabyte.
  most_kept_open_ = std::clamp<size_t>(host_memory >> 24U, 1, 64);
  cache_.set_capacity(std::min(host_memory / 2, kMostSurveyCache));
  reading_.orientation = orientation;
  reading_.encodes_target = true;
}

std::vector<Volume> TrainingFiles::open(std::vector<PathSpec>& specs, std::string_view key,
                                        std::vector<std::string>& problems,
                                        std::vector<std::string>& remarks) {
  std::vector<std::filesystem::path> paths;
  if (reading_.samples) paths = reading_.samples->names_for(key);
  if (paths.empty()) {
    problems.push_back(input_error_of([&] { paths = find_files(specs, model_.config->data, key, log_); }));
    specs.clear();
    for (const std::filesystem::path& path : paths) specs.push_back({.text = path.string()});
  }
  const Reading* reading = key == "data.validation" ? &validation_reading() : &reading_;
  std::vector<Volume> volumes;
  std::vector<std::string> pairing_notes;
  const auto recent = std::make_shared<RecentFiles>();
  for (const std::filesystem::path& path : paths) {
    problems.push_back(input_error_of([&] {
      const auto file = std::make_shared<const VolumeFile>(path, *reading);
      if (files_++ == 0) {
        first_file_ = path.string();
        reading_.inputs = model_.inputs = file->input_channels();
        model_.outputs = file->target_channels();
        take_conventions(model_, draft_.data, *file, reading_.orientation);
        reading_.channels = model_.lagged_channels;
      }
      note_time_steps(*file, remarks);
      note_orientation(*file);
      all_have_dates_ &= file->calendar().has_value();
      std::ranges::copy(file->pairing_notes(), std::back_inserter(pairing_notes));
      file->require_channels(model_.inputs, model_.target_channels(), first_file_);
      require_named_channels(*file, model_);
      note_chunks(*file);
      const auto stamps = std::make_shared<const std::vector<storage::FileStamp>>(file->stamps());
      for (int frame = 0; frame < file->volumes(); ++frame) {
        Volume& volume = volumes.emplace_back(volume_of(file, frame, model_.config->data));
        if (files_ > most_kept_open_)
          volume.open = [recent, reading, path, stamps] { return recent->open(path, *stamps, *reading); };
      }
    }));
  }
  std::ranges::copy(first_notes(pairing_notes), std::back_inserter(remarks));
  return volumes;
}

void TrainingFiles::hold_out_targets(std::span<Volume> volumes, std::vector<std::string>& problems) {
  if (model_.config->data.validation_target.empty()) return;
  const Reading* reading = &validation_reading();
  const auto recent = std::make_shared<RecentFiles>();
  for (size_t first = 0, end = 0; first < volumes.size(); first = end) {
    const std::filesystem::path path = volumes[first].file;
    while (end < volumes.size() && volumes[end].file == path) ++end;
    problems.push_back(input_error_of([&] {
      const auto file = std::make_shared<const VolumeFile>(path, *reading);
      file->require_channels(model_.inputs, model_.target_channels(), first_file_);
      note_chunks(*file);
      const auto stamps = std::make_shared<const std::vector<storage::FileStamp>>(file->stamps());
      const bool stays_open = ++files_ <= most_kept_open_;
      for (Volume& volume : volumes.subspan(first, end - first)) {
        volume.target_place = file->target_place();
        volume.open = [recent, reading, path, stamps] { return recent->open(path, *stamps, *reading); };
        if (stays_open) volume.open = [held = file] { return held; };
      }
    }));
  }
}

void TrainingFiles::count_inputs_again(const VolumeFile& first) {
  reading_.inputs = model_.inputs = first.input_channels();
  if (validation_reading_) validation_reading_->inputs = reading_.inputs;
}

// It is made once the first training file has settled the number of inputs.
const Reading& TrainingFiles::validation_reading() {
  if (!validation_reading_) validation_reading_.emplace(reading_).validates = true;
  return *validation_reading_;
}

// The first file to have a time step settles the model's, unless another contradicts it.
void TrainingFiles::note_time_steps(const VolumeFile& file, std::vector<std::string>& remarks) {
  const DataConfig& data = model_.config->data;
  if (data.timed_steps() == 0) return;
  for (const TimeStep& step : file.timeline().time_steps()) {
    if (first_timed_.empty()) {
      first_timed_ = file.path().string();
      model_.time_step = step;
    }
    if (!model_.time_step || !step.differs_from(*model_.time_step)) continue;
    const std::string first = first_timed_ == file.path().string() ? "another of its groups" : first_timed_;
    if (data.longest_lag() > 0) {
      refuse("{}: its time step is {}, but that of {} is {}, and data.history counts steps",
             file.path().string(), step.describe(), first, model_.time_step->describe());
    }
    remarks.push_back(fmt::format("warning: data.lead comes to {} in {}, but to {} in {}",
                                  step.describe(data.lead), file.path().string(),
                                  model_.time_step->describe(data.lead), first));
    model_.time_step.reset();
    model_.lead_seconds.reset();
  }
}

// Refuses the first file that would leave some of the volumes turned to RAS, and others as they are stored.
void TrainingFiles::note_orientation(const VolumeFile& file) {
  model_.is_anatomical |= file.directions().is_anatomical;
  std::string& first = file.directions().is_anatomical ? first_oriented_ : first_unoriented_;
  if (!first.empty()) return;
  first = file.path().string();
  if (first_oriented_.empty() || first_unoriented_.empty()) return;
  refuse(
      "{} states how it lies in the body, and {} does not. Set data.orientation to the sides that x, y and z "
      "run towards in such files, as in \"LPS\" for left, posterior and superior, or to \"stored\" to "
      "turn no file",
      first_oriented_, first_unoriented_);
}

void TrainingFiles::note_chunks(const VolumeFile& file) {
  for (const Field* field : file.fields()) {
    // A chunk is in memory three times: as stored, unshuffled and decoded.
    decoding_bytes_ =
        std::max(decoding_bytes_, 3 * voxel_count(field->grain()) * field->stored_voxel_bytes());
  }
}

}  // namespace ag

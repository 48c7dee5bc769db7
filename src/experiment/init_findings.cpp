#include "experiment/init_findings.h"

#include <deque>
#include <mutex>
#include <utility>

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"
#include "data/case_files.h"
#include "data/hold_out.h"
#include "data/labels.h"
#include "data/pairing.h"
#include "data/spacing.h"
#include "data/tiles.h"
#include "experiment/init_scalars.h"
#include "experiment/init_target.h"
#include "inputs/inputs.h"

namespace ag {
namespace {

// A process may have only so many files open, but one that has thousands of volumes is not opened for each.
class RecentFiles {
 public:
  std::shared_ptr<const VolumeFile> open(const std::filesystem::path& path, const Reading& reading) {
    constexpr size_t kMostKept = 8;
    {
      const std::lock_guard lock(mutex_);
      for (const auto& [name, file] : files_) {
        if (name == path) return file;
      }
    }
    auto file = std::make_shared<const VolumeFile>(path, reading);
    const std::lock_guard lock(mutex_);
    if (file->has_frames()) files_.emplace_front(path, file);
    if (files_.size() > kMostKept) files_.pop_back();
    return file;
  }

  // For when the config has changed.
  void close() { files_.clear(); }

 private:
  std::mutex mutex_;
  std::deque<std::pair<std::filesystem::path, std::shared_ptr<const VolumeFile>>> files_;
};

class Examiner {
 public:
  Examiner(const DataLayout& layout, const Log& log)
      : layout_(layout), log_(log), found_{layout.settings.config} {}

  Findings examine() {
    // Any target can be read as a quantity.
    const LossKind given_loss = std::exchange(config_.train.loss, LossKind::mse);
    const TargetTransform given_transform = std::exchange(data_.target_transform, TargetTransform::none);
    settle_axes_and_mask();
    TargetEvidence evidence = look_at_values();
    if (const auto axes = may_hold_samples() ? axes_of_samples(evidence, found_.axes) : std::nullopt) {
      data_.axes = *axes;
      evidence = look_at_values();
    }
    const std::optional<DecadeSpan> decades =
        may_take_logarithm(given_loss) ? span_of_decades(volumes_, data_, budget()) : std::nullopt;
    recent_.close();
    config_.train.loss = given_loss;
    data_.target_transform = given_transform;
    settle_target(config_, evidence);
    recent_.close();
    if (config_.head() != Head::linear) sample();
    if (config_.head() == Head::softmax) settle_classes();
    settle_validation();
    if (data_.task == Task::regress) {
      if (!given("data.scalars")) settle_scalars();
      if (decades) data_.target_transform = TargetTransform::log;
      found_.decades = decades;
    }
    for (const std::string& note : first_notes(pairing_notes_)) log_.note(note);
    found_.spacing = median_spacing(train(), &Volume::stored_spacing);
    if (!data_.normalize) data_.normalize = Normalize::robust;
    return found_;
  }

 private:
  bool given(const std::string& key) const { return layout_.settings.given.contains(key); }
  std::span<const Volume> train() const { return std::span(volumes_).first(training_volumes_); }
  const std::string& target_place() const { return volumes_.front().target_place; }
  int64_t budget() const { return kQuickSampleValues / std::max(found_.inputs, targets_); }

  std::string problem_of_first_file() const {
    return input_error_of([&] { static_cast<void>(VolumeFile(layout_.train.front(), reading_)); });
  }

  // Where the input's order is in doubt, the target's shape may leave only one.
  void settle_axes_and_mask() {
    const std::string mask = given("data.mask") ? "" : std::exchange(data_.mask, "");
    if (const std::string problem = problem_of_first_file(); !problem.empty()) {
      if (given("data.axes")) throw InputError(problem);
      std::vector<std::string> orders{"czyx", "zyxc", "cyx", "yxc"};
      std::erase_if(orders, [&](const std::string& order) {
        data_.axes = order;
        return !problem_of_first_file().empty();
      });
      data_.axes.clear();
      if (orders.empty() && has_case(data_.input.front())) open_all();  // to tell of every incomplete case
      if (orders.size() != 1) throw InputError(problem);
      data_.axes = orders.front();
    }
    if (mask.empty()) return;
    data_.mask = mask;
    if (!problem_of_first_file().empty()) found_.unfit_mask = std::exchange(data_.mask, "");
  }

  // A file may have millions of volumes. Those that are kept still have more values than are read.
  int stride_of_samples(const VolumeFile& file) const {
    constexpr int64_t kEnoughVolumes = 10'000;
    const int64_t enough = std::max(kEnoughVolumes, 2 * budget() / voxel_count(file.extent()) + 1);
    return file.samples() > 1 && data_.lead > 0
               ? static_cast<int>(std::max<int64_t>(file.volumes() / enough, 1))
               : 1;
  }

  void open(const std::filesystem::path& path) {
    const auto open_file = [this, path] { return recent_.open(path, reading_); };
    const auto file = open_file();
    if (volumes_.empty()) {
      first_file_ = path.string();
      reading_.inputs = found_.inputs = file->input_channels();
      targets_ = file->target_channels();
      found_.axes = file->first_input().axes().letters;
      found_.axes_source = file->first_input().axes().source;
      found_.smallest = file->extent();
      found_.samples = file->samples();
      found_.steps = file->steps();
      const storage::Packing& packing = file->targets().front().packing();
      stores_integers_ = packing.number < storage::Number::float16 && packing.scale == 1 &&
                         packing.offset == std::trunc(packing.offset);
    }
    file->require_channels(found_.inputs, targets_, first_file_);
    if (const auto named = static_cast<int>(data_.channel_names.size()); named > 0)
      file->require_channels(named, targets_, "data.channel_names");
    std::ranges::copy(file->pairing_notes(), std::back_inserter(pairing_notes_));
    found_.smallest = clipped(found_.smallest, file->extent());
    found_.largest = enclosing(std::array{found_.largest, file->extent()});
    const int stride = stride_of_samples(*file);
    for (int frame = 0; frame < file->volumes(); ++frame) {
      const int sample = file->frame_of(frame).sample;
      if (sample % stride == 0 || sample + 1 == file->samples())
        volumes_.emplace_back(volume_of(file, frame, data_)).open = open_file;
    }
  }

  void open_all() {
    recent_.close();
    volumes_.clear();
    pairing_notes_.clear();
    reading_.inputs = 0;
    found_.largest = {};
    std::vector<std::string> problems;
    for (const std::filesystem::path& path : layout_.train)
      problems.push_back(input_error_of([&] { open(path); }));
    training_volumes_ = volumes_.size();
    for (const std::filesystem::path& path : layout_.validation)
      problems.push_back(input_error_of([&] { open(path); }));
    refuse_problems(problems);
  }

  void sample() { found_.sample = sample_targets(volumes_, config_.head(), budget()); }

  TargetEvidence look_at_values() {
    open_all();
    sample();
    // A guessed mask that leaves the target constant is more likely a second segmentation.
    if (!data_.mask.empty() && !given("data.mask") &&
        !(found_.sample.values.low < found_.sample.values.high)) {
      found_.unfit_mask = std::exchange(data_.mask, "");
      recent_.close();
      sample();
    }
    if (found_.sample.is_complete && found_.sample.counted == 0) {
      refuse("{}: no voxel has a target; all are outside the mask or missing", target_place());
    }
    return {volumes_,
            &layout_.settings.given,
            take_census(volumes_, data_, budget()),
            found_.inputs,
            targets_,
            stores_integers_,
            found_.sample.is_complete,
            log_};
  }

  // A stack of patients has the same length in the input and the target, and by default it is read as
  // channels.
  bool may_hold_samples() const {
    const VolumeFile file(layout_.train.front(), reading_);
    if (!data_.axes.empty() || file.has_frames()) return false;
    const Field& target = file.targets().front();
    return target.channels() > 1 && target.channels() == file.first_input().channels() &&
           std::ranges::all_of(std::array{&target, &file.first_input()}, [](const Field* field) {
             return field->has_axis('c') && !names_channel_axis(field->dataset());
           });
  }

  std::vector<int64_t> labels() const {
    std::vector<int64_t> found;
    found.reserve(found_.sample.label_counts.size());
    for (const auto& [label, count] : found_.sample.label_counts) found.push_back(label);
    return found;
  }

  void settle_classes() {
    DataConfig trial = data_;
    if (!found_.sample.is_complete) {
      // train finds the classes itself. Many are listed, so that it need not judge them again.
      const bool are_many = data_.classes.empty() && labels().size() > kMostUnlistedClasses;
      if (labels().size() < 2 ||
          (!are_many && input_error_of([&] { resolve_classes(trial, labels(), target_place()); }).empty()))
        return;
      found_.sample = sample_targets(volumes_, Head::softmax, INT64_MAX);
    }
    if (data_.classes.empty()) trial.classes = labels();
    resolve_classes(trial, labels(), target_place());
    for (const auto& [label, place] : found_.sample.label_places) class_index(label, trial.classes, place);
    data_.classes = trial.classes;
    recent_.close();
  }

  // The extremes rule out most targets, without another pass.
  bool may_take_logarithm(LossKind loss) const {
    const Moments& values = found_.sample.values;
    return !given("data.target_transform") && loss != LossKind::relative_l2 && values.low > 0 &&
           values.high >= 100 * values.low;
  }

  void settle_scalars() {
    if (data_.normalize && scales_each_volume(*data_.normalize)) return;
    FoundScalars scalars = find_scalars(layout_, reading_);
    data_.scalars = std::move(scalars.parameters);
    found_.inputs += static_cast<int>(data_.scalars.size());
    found_.possible_scalars = std::move(scalars.others);
  }

  // Nothing is held out of data that is too small for it, or that has all of its targets on one side.
  void settle_validation() {
    constexpr double kUsualFraction = 0.2;
    if (!data_.validation.empty() || (given("data.validation_fraction") && data_.validation_fraction == 0))
      return;
    if (!given("data.validation_fraction")) data_.validation_fraction = kUsualFraction;
    const std::string problem = input_error_of([&] {
      std::vector<Volume> kept = volumes_;
      std::vector<Volume> held;
      const std::string words = hold_out(kept, held, config_);
      for (const std::vector<Volume>* side : {&kept, &held}) {
        const auto has_target = [&](const Volume& volume) {
          const TargetSample part = sample_targets({&volume, 1}, config_.head(), budget());
          return part.counted > 0 || !part.is_complete;
        };
        if (std::ranges::none_of(*side, has_target))
          refuse("data.validation_fraction: no voxel on one side of {} has a target", words);
      }
      found_.held_out = layout_.train.size() > 1 ? "whole files" : words;
    });
    if (problem.empty()) return;
    if (given("data.validation_fraction")) throw InputError(problem);
    data_.validation_fraction = 0;
  }

  const DataLayout& layout_;
  const Log& log_;
  Findings found_;
  Config& config_ = found_.config;
  DataConfig& data_ = config_.data;
  storage::BlockCache cache_{size_t{256} << 20U};
  Reading reading_{config_, cache_, true};
  RecentFiles recent_;
  std::vector<Volume> volumes_;  // those to train on first
  size_t training_volumes_ = 0;
  std::string first_file_;
  std::vector<std::string> pairing_notes_;
  int targets_ = 0;
  bool stores_integers_ = false;
};

}  // namespace

Findings examine(const DataLayout& layout, const Log& log) { return Examiner(layout, log).examine(); }

}  // namespace ag

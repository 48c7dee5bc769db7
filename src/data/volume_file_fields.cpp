// How a VolumeFile opens one dataset as a field: it finds the dataset, matches it to the first input in
// space, chooses its axes, and checks it against the fields that are already open.
#include "base/error.h"
#include "base/text.h"
#include "data/case_files.h"
#include "data/dataset_lookup.h"
#include "data/groups.h"
#include "data/pairing.h"
#include "data/volume_file.h"

namespace ag {
namespace {

bool is_target(const std::string& key) { return key.ends_with("target"); }

}  // namespace

Field VolumeFile::find(const storage::Container& container, const std::string& spec, const std::string& key,
                       const Reading& reading) {
  std::vector<storage::ArrayReader> readers;
  if (!groups_.empty() && is_group_pattern(container, spec)) {
    for (const std::string& group : groups_)
      readers.push_back(reader_of(container.open(in_group(spec, group), key), key, reading));
    return open(std::move(readers), true, key, reading);
  }
  std::shared_ptr<const storage::ArraySource> dataset = find_dataset(container, spec, key, data_);
  // Named datasets are lined up by their coordinates, in orient().
  if (!inputs_.empty() && (container.holds_one_image() || dataset->affine()))
    dataset = paired(dataset, key, file_pattern_of(spec).empty());
  return open({reader_of(dataset, key, reading)}, false, key, reading);
}

std::shared_ptr<const storage::ArraySource> VolumeFile::paired(
    std::shared_ptr<const storage::ArraySource> dataset, const std::string& key, bool is_in_same_file) {
  const bool is_mask = key == "data.mask";
  const bool has_labels = is_mask || (is_target(key) && data_.task == Task::classify);
  const bool has_zero_background =
      !is_one_hot() && (data_.background.value_or(0) == 0 || data_.ignore_label == 0);
  const Pairing pairing = pair_with(first_input().dataset(), std::move(dataset),
                                    {.has_labels = has_labels,
                                     .is_zero_beyond = is_mask || (has_labels && has_zero_background),
                                     .by_index = is_in_same_file || data_.pair_by_index.value_or(false)});
  if (!pairing.note.empty()) pairing_notes_.push_back(pairing.note);
  return pairing.array;
}

storage::ArrayReader VolumeFile::reader_of(const std::shared_ptr<const storage::ArraySource>& dataset,
                                           const std::string& key, const Reading& reading) const {
  storage::ArrayReader reader(dataset, reading.cache);
  // Labels of 0 and 255 are common, and NetCDF's default fill for a byte is 255 too.
  // While the classes are still being found it counts as a label, so that it cannot vanish unseen.
  const bool finds_classes =
      head_ == Head::softmax && data_.classes.empty() && !data_.numbers_objects() && !is_one_hot();
  if (is_target(key)) reader.keep_as_values(finds_classes ? std::vector<int64_t>{255} : data_.classes);
  // Zarr 2 records a fill value of 0 whether or not its writer meant any, and that is the usual background.
  if (is_target(key) && head_ != Head::linear) reader.keep_as_values(std::array{int64_t{0}});
  return reader;
}

Field VolumeFile::open(std::vector<storage::ArrayReader> readers, bool is_grouped, const std::string& key,
                       const Reading& reading) {
  const storage::ArraySource& dataset = readers.front().source();
  const auto length_along = [&](const Axes& axes, char letter) {
    const size_t dimension = axes.letters.find(letter);
    return dimension == std::string::npos ? 0 : dataset.shape()[dimension];
  };
  const auto fits_grid = [&](const Axes& axes) {
    const Extent wanted = is_grouped ? first_input().extent_of_sample(0) : extent();
    const auto spatial = [&](int axis) {
      if (const int64_t length = length_along(axes, "zyx"[axis]); length > 0) return length == wanted[axis];
      return wanted[axis] == 1 || (axis == 0 && key == "data.mask");
    };
    return spatial(0) && spatial(1) && spatial(2);
  };
  const auto fits_frames = [&](const Axes& axes) {
    const auto agree = [](int64_t own, int others) { return own == 0 || others == 0 || own == others; };
    return agree(length_along(axes, 'n'), samples_) && agree(length_along(axes, 't'), steps_);
  };
  const AxisClues clues = reading.orientation == Orientation::stored ? AxisClues::names : AxisClues::all;
  std::string given = data_.axes;
  if (is_grouped) std::erase(given, 'n');
  std::vector<Axes> ways = inputs_.empty() ? std::vector{input_axes(dataset, given, reading.inputs, clues)}
                                           : companion_axes(dataset, given, first_input().axes(), clues);
  if (data_.axes.empty() &&
      (data_.lead > 0 || data_.longest_lag() > 0 || (reading.inputs == 1 && !reading.with_target)))
    ways.front() = preferring_time(ways.front(), dataset);
  if (!inputs_.empty()) {
    const Axes likeliest = ways.front();
    std::erase_if(ways, std::not_fn(fits_grid));
    if (ways.empty()) {
      const Field field(readers.front(), likeliest);
      refuse("{} has {}, but {} has {}; if the axes are in another order, set data.axes", field.place(),
             field.describe(), first_input().place(), first_input().describe());
    }
    if (samples_ > 0 && std::ranges::any_of(ways, fits_frames)) std::erase_if(ways, std::not_fn(fits_frames));
    const auto swaps_samples_and_steps = [&](std::string letters) {
      std::ranges::replace(letters, 'n', 't');
      return letters != ways[0].letters && letters == ways[1].letters;
    };
    if (ways.size() > 1 && samples_ > 1 && steps_ == samples_ && swaps_samples_and_steps(ways[0].letters)) {
      refuse(
          R"({}: it is {}, which could be "{}" or "{}"; give it an attribute time_varying or sample_varying of 0, for the axis that it lacks)",
          dataset.place(), storage::describe(dataset.shape()), ways[0].letters, ways[1].letters);
    }
  }
  Field field = is_grouped ? Field(std::move(readers), ways.front()) : Field(readers.front(), ways.front());
  check(field, key);
  steps_ = std::max(steps_, field.steps());
  samples_ = std::max(samples_, field.samples());
  return field;
}

void VolumeFile::check(const Field& field, const std::string& key) const {
  for (const auto& [own, others, noun] :
       {std::tuple(field.steps(), steps_, "time step"), {field.samples(), samples_, "sample"}}) {
    if (own > 0 && others > 0 && own != others)
      refuse("{} has {}, but other datasets of {} have {}", field.place(), count_of(own, noun),
             path_.string(), others);
  }
  for (int sample = 0; field.is_grouped() && sample < field.samples(); ++sample) {
    const Extent own = field.extent_of_sample(sample);
    const Extent wanted = inputs_.empty() ? own : first_input().extent_of_sample(sample);
    for (int axis = field.has_axis('z') ? 0 : 1; axis < 3; ++axis) {
      if (own[axis] != wanted[axis]) {
        refuse("{}: in the group {}, {} is {}, but the first input is {}", path_.string(), groups_[sample],
               key, describe(own), describe(wanted));
      }
      if (periodic_[axis] && own[axis] != field.extent()[axis]) {
        refuse(
            "{}: its groups differ in their length along {}, which is periodic; save them as files of their "
            "own",
            path_.string(), "zyx"[axis]);
      }
    }
  }
  if (field.channels() > 1 &&
      (key == "data.mask" || (is_target(key) && head_ == Head::softmax && !is_one_hot()))) {
    refuse("{} has {}, but {} must be one number for each voxel{}", field.place(), field.describe(), key,
           key == "data.mask"
               ? ""
               : "; for a channel for each class, set data.target_transform = \"one_hot\"; for labels that "
                 "may overlap, train.loss = \"bce\"; for several samples, give data.axes a t");
  }
  if ((data_.lead > 0 || data_.longest_lag() > 0) && field.axes().t_is_ensemble) {
    refuse("{}: its volumes are the members of an ensemble, and {} needs time steps", field.place(),
           data_.lead > 0 ? "data.lead" : "data.history");
  }
  if (!is_target(key)) return;
  if (data_.lead > 0 && field.steps() <= data_.lead) {
    refuse("{} has {}, too few for data.lead = {}; data.axes says which axis is t", field.place(),
           count_of(field.steps(), "time step"), data_.lead);
  }
  if (data_.lead == 0 && std::ranges::count(data_.lags(), 0) > 0 &&
      std::ranges::any_of(inputs_,
                          [&](const Field& input) { return input.dataset().is_same_as(field.dataset()); })) {
    refuse(
        "{} is both input and target, so a model would only copy it; to predict a later time step, set "
        "data.lead",
        field.place());
  }
}

}  // namespace ag

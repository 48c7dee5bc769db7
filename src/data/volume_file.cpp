#include "data/volume_file.h"

#include <map>

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"
#include "data/case_files.h"
#include "data/dataset_lookup.h"
#include "data/formats.h"
#include "data/labels.h"
#include "data/pairing.h"
#include "data/samples.h"

namespace ag {
namespace {

bool is_target(const std::string& key) { return key.ends_with("target"); }

std::shared_ptr<const storage::Container> open_sample_or_file(const std::filesystem::path& path,
                                                              const Samples* samples) {
  if (auto sample = samples ? samples->find(path) : nullptr) return sample;
  return open_container(path);
}

}  // namespace

VolumeFile::VolumeFile(const std::filesystem::path& path, const Reading& reading)
    : VolumeFile(*open_sample_or_file(path, reading.samples), reading) {}

VolumeFile::VolumeFile(const storage::Container& container, const Reading& reading)
    : path_(container.path()),
      data_(reading.config.data),
      head_(reading.config.head()),
      periodic_(reading.config.model.periodic()) {
  const auto field = [&](const std::string& spec, const std::string& key) {
    std::shared_ptr<const storage::ArraySource> dataset = find_dataset(container, spec, key, data_);
    // Named datasets are lined up by their coordinates, in orient().
    if (!inputs_.empty() && (container.holds_one_image() || dataset->affine()))
      dataset = paired(dataset, key, file_pattern_of(spec).empty());
    return open(dataset, key, reading);
  };
  for (const std::string& spec : container.names_for("data.input", data_.input))
    inputs_.push_back(field(spec, "data.input"));
  if (reading.with_target) {
    const bool is_other = reading.validates && !data_.validation_target.empty();
    for (const std::string& spec :
         container.names_for("data.target", is_other ? data_.validation_target : data_.target))
      targets_.push_back(field(spec, is_other ? "data.validation_target" : "data.target"));
  }
  for (const Field& target : targets_) target_place_ += (target_place_.empty() ? "" : " + ") + target.place();
  if (!data_.mask.empty())
    mask_.emplace(field(container.names_for("data.mask", {data_.mask}).front(), "data.mask"));
  if (const int most = std::max(input_channels(), channels_of(targets_)); most > kMostChannels) {
    refuse("{}: its datasets stack up to {} channels, and the limit is {}", path_.string(), most,
           kMostChannels);
  }
  require_class_channels();
  orient(reading);
}

void VolumeFile::orient(const Reading& reading) {
  const Orientation orientation = reading.orientation;
  std::vector<Field*> all;
  for (std::vector<Field>* list : {&inputs_, &targets_}) {
    for (Field& field : *list) all.push_back(&field);
  }
  if (mask_) all.push_back(&*mask_);
  for (int axis = 0; axis < 3; ++axis) directions_.along[axis] = align(all, "zyx"[axis]);
  time_descends_ = align(all, 't') == Direction::descending && orientation != Orientation::stored;
  turn(all, reading);
  if (orientation == Orientation::model) {
    reversed_ = axes_against(directions_, data_.direction);
  } else if (directions_.is_anatomical && reading.with_target) {
    // Nothing is written on the file's grid, so reports may as well show every scan the same way up.
    reversed_ = axes_against(directions_, std::nullopt);
    directions_.along.fill(Direction::ascending);
  }
  for (Field* field : all) {
    if (time_descends_) field->reverse('t');
    for (int axis = 0; axis < 3; ++axis) {
      if (reversed_[axis]) field->reverse("zyx"[axis]);
    }
  }
}

// Permutes the axes of a scan. Which way they run is left to its directions.
void VolumeFile::turn(std::span<Field* const> fields, const Reading& reading) {
  if (data_.orientation == kStoredOrientation) return;
  orientation_ = stated_orientation(first_input().dataset(), first_input().axes().letters);
  if (orientation_.empty()) orientation_ = data_.orientation;
  if (orientation_.empty()) return;
  Turn way = turn_between(orientation_, reading.seen_as);
  // Models of format 1 learnt from pictures that stood as they did in the body.
  if (reading.orientation != Orientation::stored) way = lying_flat(way, extent());
  for (Field* field : fields) field->turn(way.axes);
  directions_.is_anatomical = true;
  for (int axis = 0; axis < 3; ++axis)
    directions_.along[axis] = way.reversed[axis] ? Direction::descending : Direction::ascending;
}

std::optional<storage::Point> VolumeFile::world_position(const std::array<double, 3>& place) const {
  const Field& input = first_input();
  const auto affine = affine_along(input.dataset(), input.axes().letters,
                                   std::string{input.own_axis(0), input.own_axis(1), input.own_axis(2)});
  storage::Point index = place;
  for (int axis = 0; axis < 3; ++axis) {
    if (reversed_[axis]) index[axis] = extent()[axis] - 1 - place[axis];
  }
  return affine ? std::optional(affine->position(index)) : std::nullopt;
}

const Coordinate* VolumeFile::coordinate(char axis) const {
  const auto found =
      std::ranges::find_if(inputs_, [&](const Field& input) { return input.coordinate(axis); });
  return found == inputs_.end() ? nullptr : found->coordinate(axis);
}

std::vector<storage::FileStamp> VolumeFile::stamps() const {
  std::map<std::filesystem::path, storage::FileStamp> earliest;
  for (const Field* field : fields()) {
    for (const storage::FileStamp& stamp : field->stamps()) earliest.try_emplace(stamp.path(), stamp);
  }
  std::vector<storage::FileStamp> all;
  all.reserve(earliest.size());
  for (const auto& [path, stamp] : earliest) all.push_back(stamp);
  return all;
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

Field VolumeFile::open(const std::shared_ptr<const storage::ArraySource>& dataset, const std::string& key,
                       const Reading& reading) {
  storage::ArrayReader reader(dataset, reading.cache);
  // Labels of 0 and 255 are common, and NetCDF's default fill for a byte is 255 too.
  // While the classes are still being found it counts as a label, so that it cannot vanish unseen.
  const bool finds_classes =
      head_ == Head::softmax && data_.classes.empty() && !data_.numbers_objects() && !is_one_hot();
  if (is_target(key)) reader.keep_as_values(finds_classes ? std::vector<int64_t>{255} : data_.classes);
  // Zarr 2 records a fill value of 0 whether or not its writer meant any, and that is the usual background.
  if (is_target(key) && head_ != Head::linear) reader.keep_as_values(std::array{int64_t{0}});
  const auto fits = [&](const Axes& axes) {
    const auto spatial = [&](int axis) {
      const size_t dimension = axes.letters.find("zyx"[axis]);
      if (dimension != std::string::npos) return dataset->shape()[dimension] == extent()[axis];
      return extent()[axis] == 1 || (axis == 0 && key == "data.mask");
    };
    return spatial(0) && spatial(1) && spatial(2);
  };
  const AxisClues clues = reading.orientation == Orientation::stored ? AxisClues::names : AxisClues::all;
  std::vector<Axes> ways = inputs_.empty()
                               ? std::vector{input_axes(*dataset, data_.axes, reading.inputs, clues)}
                               : companion_axes(*dataset, data_.axes, first_input().axes(), clues);
  if (data_.axes.empty() && (data_.lead > 0 || (reading.inputs == 1 && !reading.with_target)))
    ways.front() = preferring_time(ways.front(), *dataset);
  const auto way = inputs_.empty() ? ways.begin() : std::ranges::find_if(ways, fits);
  Field field(reader, way == ways.end() ? ways.front() : *way);
  if (way == ways.end()) {
    refuse("{} has {}, but {} has {}; if the axes are in another order, set data.axes", field.place(),
           field.describe(), first_input().place(), first_input().describe());
  }
  check(field, key);
  frames_ = std::max(frames_, field.frames());
  return field;
}

void VolumeFile::check(const Field& field, const std::string& key) const {
  if (field.frames() > 0 && frames_ > 0 && field.frames() != frames_) {
    refuse("{} has {}, but other datasets of {} have {}", field.place(),
           count_of(field.frames(), "time step"), path_.string(), frames_);
  }
  if (field.channels() > 1 &&
      (key == "data.mask" || (is_target(key) && head_ == Head::softmax && !is_one_hot()))) {
    refuse("{} has {}, but {} must be one number for each voxel{}", field.place(), field.describe(), key,
           key == "data.mask"
               ? ""
               : "; for a channel for each class, set data.target_transform = \"one_hot\"; for labels that "
                 "may overlap, train.loss = \"bce\"; for several samples, give data.axes a t");
  }
  if (data_.lead > 0 && field.axes().t_is_ensemble) {
    refuse("{}: its volumes are the members of an ensemble, and data.lead needs time steps", field.place());
  }
  if (!is_target(key)) return;
  if (data_.lead > 0 && field.frames() <= data_.lead) {
    refuse("{} has {}, too few for data.lead = {}; data.axes says which axis is t", field.place(),
           count_of(field.frames(), "time step"), data_.lead);
  }
  if (data_.lead == 0 && std::ranges::any_of(inputs_, [&](const Field& input) {
        return input.dataset().is_same_as(field.dataset());
      })) {
    refuse(
        "{} is both input and target, so a model would only copy it; to predict a later time step, set "
        "data.lead",
        field.place());
  }
}

int VolumeFile::input_channels() const { return channels_of(inputs_); }
int VolumeFile::target_channels() const {
  return is_one_hot() && !targets_.empty() ? 1 : channels_of(targets_);
}

std::vector<const Field*> VolumeFile::fields() const {
  std::vector<const Field*> all;
  for (const std::vector<Field>* list : {&inputs_, &targets_}) {
    for (const Field& field : *list) all.push_back(&field);
  }
  if (mask_) all.push_back(&*mask_);
  return all;
}

void VolumeFile::require_class_channels() const {
  if (is_one_hot() && !targets_.empty())
    require_one_hot_channels(channels_of(targets_), data_, target_place());
}

void VolumeFile::require_channels(int inputs, int targets, std::string_view other) const {
  const auto require = [&](std::span<const Field> fields, int wanted, const char* key) {
    if (fields.empty() || channels_of(fields) == wanted) return;
    refuse("{}: {} gives {}, but {} has {}; {} has {}. If its axes are in another order, set data.axes",
           path_.string(), key, count_of(channels_of(fields), "channel"), other, wanted,
           fields.front().place(), fields.front().describe());
  };
  require(inputs_, inputs, "data.input");
  if (!is_one_hot()) require(targets_, targets, "data.target");
}

std::shared_ptr<const VolumeFile> reopen(const std::filesystem::path& path,
                                         std::span<const storage::FileStamp> stamps, const Reading& reading) {
  std::shared_ptr<const VolumeFile> file;
  const std::string error = input_error_of([&] { file = std::make_shared<const VolumeFile>(path, reading); });
  for (const storage::FileStamp& stamp : stamps) stamp.require_unchanged();
  if (!file) throw InputError(error);
  return file;
}

}  // namespace ag

#include "data/volume_file.h"

#include <map>

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"
#include "data/files.h"
#include "data/labels.h"
#include "data/tiles.h"

namespace ag {
namespace {

int channels_of(std::span<const Field> fields) {
  int channels = 0;
  for (const Field& field : fields) channels += field.channels();
  return channels;
}

template <class T>
void read_stacked(std::span<const Field> fields, int frame, const Box& box, T* out, int pitch) {
  for (const Field& field : fields) {
    field.read(frame, box, out, pitch);
    out += field.channels();
  }
}

// Past this, the square of a value is no double.
constexpr double kLargestValue = 1e150;

bool is_value(float value) { return std::isfinite(value); }
bool is_value(double value) { return std::abs(value) < kLargestValue; }

io::InputFile open_beside(const std::filesystem::path& file, const std::filesystem::path& input,
                          const std::string& key) {
  try {
    return io::InputFile(file);
  } catch (const InputError& error) {
    refuse("{} ({} of {})", error.what(), key, input.string());
  }
}

// With no early exit, so that it vectorises.
template <class T>
bool all_values(std::span<const T> values) {
  T others = 0;
#pragma omp simd reduction(+ : others)
  for (size_t i = 0; i < values.size(); ++i) {  // NOLINT(modernize-loop-convert): OpenMP needs the index
    others += is_value(values[i]) ? T{0} : T{1};
  }
  return others == 0;
}

// `values` is laid out as the block's input.
template <class T>
void mask_missing_inputs(std::span<T> values, Block& block) {
  const auto voxel = [&](int64_t v) { return values.subspan(v * block.input.pitch, block.input.count); };
  block.missing = 0;
  if (!all_values<T>(values)) {
    block.mask.resize(block.voxels(), 1);
    for (int64_t v = 0; v < block.voxels(); ++v) {
      if (block.mask[v] == 0 || std::ranges::all_of(voxel(v), [](T value) { return is_value(value); }))
        continue;
      block.mask[v] = 0;
      ++block.missing;
    }
  }
  for (int64_t v = 0; v < std::ssize(block.mask); ++v) {
    if (block.mask[v] == 0) std::ranges::fill(voxel(v), 0);
  }
}

// Calls read(values to fill), in float64 where that is asked for and can make a difference.
template <class Read>
void read_channels(Channels& channels, std::span<const Field> fields, Precision precision, const Read& read) {
  if (precision == Precision::float32 || std::ranges::none_of(fields, &Field::is_wide))
    return read(channels.values);
  channels.unrounded.resize(channels.values.size());
  read(channels.unrounded);
  std::ranges::transform(channels.unrounded, channels.values.begin(),
                         [](double value) { return static_cast<float>(value); });
}

// Both are (voxel, pitch).
template <class T>
std::vector<Persistence> persistence_of(const std::vector<T>& target, const std::vector<T>& earlier,
                                        int channels, int pitch, Head head) {
  std::vector<Persistence> costs(channels);
  for (int c = 0; c < channels; ++c) {
    for (size_t i = c; i < target.size(); i += pitch) {
      const double change = double{target[i]} - earlier[i];
      costs[c].counted += std::isnan(target[i]) ? 0 : 1;
      if (std::isnan(change)) continue;
      costs[c].compared += 1;
      costs[c].error += head == Head::linear ? change * change : change == 0 ? 0 : 1;
    }
  }
  return costs;
}

}  // namespace

VolumeFile::VolumeFile(std::filesystem::path path, const Reading& reading)
    : path_(std::move(path)), data_(reading.config.data), head_(reading.config.head()) {
  const io::InputFile own_file(path_);
  const auto field = [&](const std::string& spec, const std::string& key) {
    return open(find(own_file, spec, key), key, reading);
  };
  for (const std::string& spec : data_.input) inputs_.push_back(field(spec, "data.input"));
  if (reading.with_target) {
    for (const std::string& spec : data_.target) targets_.push_back(field(spec, "data.target"));
  }
  for (const Field& target : targets_) target_place_ += (target_place_.empty() ? "" : " + ") + target.place();
  if (!data_.mask.empty()) mask_.emplace(field(data_.mask, "data.mask"));
  if (const int most = std::max(input_channels(), channels_of(targets_)); most > kMostChannels) {
    refuse("{}: its datasets stack up to {} channels, and the limit is {}", path_.string(), most,
           kMostChannels);
  }
  require_class_channels();
  orient(reading.orientation);
}

void VolumeFile::orient(Orientation orientation) {
  std::vector<Field*> all;
  for (std::vector<Field>* list : {&inputs_, &targets_}) {
    for (Field& field : *list) all.push_back(&field);
  }
  if (mask_) all.push_back(&*mask_);
  for (int axis = 0; axis < 3; ++axis) directions_[axis] = align(all, "zyx"[axis]);
  time_descends_ = align(all, 't') == Direction::descending && orientation != Orientation::stored;
  const AxisFlags against =
      orientation == Orientation::model ? axes_against(directions_, data_.direction) : AxisFlags{};
  for (Field* field : all) {
    if (time_descends_) field->reverse('t');
    for (int axis = 0; axis < 3; ++axis) {
      if (against[axis]) field->reverse("zyx"[axis]);
    }
  }
}

const Coordinate* VolumeFile::coordinate(char axis) const {
  const auto found =
      std::ranges::find_if(inputs_, [&](const Field& input) { return input.coordinate(axis); });
  return found == inputs_.end() ? nullptr : found->coordinate(axis);
}

std::vector<io::FileStamp> VolumeFile::stamps() const {
  std::map<std::filesystem::path, io::FileStamp> earliest;
  for (const Field* field : fields()) {
    for (const io::FileStamp& stamp : field->stamps()) earliest.try_emplace(stamp.path(), stamp);
  }
  std::vector<io::FileStamp> all;
  all.reserve(earliest.size());
  for (const auto& [path, stamp] : earliest) all.push_back(stamp);
  return all;
}

// A dataset needs no name if it is the only one that could be meant.
io::Dataset VolumeFile::find(const io::InputFile& own_file, const std::string& spec,
                             const std::string& key) const {
  const DatasetAddress address(path_, spec);
  const io::InputFile file = address.file == path_ ? own_file : open_beside(address.file, path_, key);
  const DataConfig usual;
  const bool is_input = key == "data.input";
  const bool unnamed = address.name.empty() || (is_input && data_.input == usual.input) ||
                       (key == "data.target" && data_.target == usual.target && data_.lead > 0);
  if (!unnamed || (!address.name.empty() && file.has(address.name))) return file.dataset(address.name, key);
  std::vector<std::string> names =
      is_own_output(file) ? std::vector<std::string>() : candidate_datasets(file);
  if (is_input && address.file == path_) {
    std::erase_if(names, [&](const std::string& name) {
      const auto is_this = [&](const std::string& other) { return other == name || other == "/" + name; };
      return is_this(data_.mask) || (data_.lead == 0 && std::ranges::any_of(data_.target, is_this));
    });
  }
  // Links give one dataset several names.
  const auto is_first = [&](const std::string& name) {
    return file.has(name) && file.dataset(name).is(file.dataset(names.front()));
  };
  if (names.size() > 1 && std::ranges::all_of(names, is_first)) names.resize(1);
  if (names.size() != 1 && address.name.empty()) {
    refuse("{}: it has {}{}; name one in {}, as in \"{}:/NAME\"", address.file.string(),
           count_of(names.size(), "volume"), names.empty() ? "" : ": " + list_some(names), key, spec);
  }
  return file.dataset(names.size() == 1 ? names.front() : address.name, key);
}

Field VolumeFile::open(const io::Dataset& dataset, const std::string& key, const Reading& reading) {
  io::ArrayReader reader(dataset, reading.cache);
  // Labels of 0 and 255 are common, and NetCDF's default fill for a byte is 255 too.
  if (key == "data.target") reader.spare(data_.classes);
  const auto fits = [&](const Axes& axes) {
    const auto spatial = [&](int axis) {
      const size_t dimension = axes.letters.find("zyx"[axis]);
      if (dimension != std::string::npos) return dataset.shape()[dimension] == extent()[axis];
      return extent()[axis] == 1 || (axis == 0 && key == "data.mask");
    };
    return spatial(0) && spatial(1) && spatial(2);
  };
  const AxisClues clues = reading.orientation == Orientation::stored ? AxisClues::names : AxisClues::all;
  const std::vector<Axes> ways = inputs_.empty()
                                     ? std::vector{input_axes(dataset, data_.axes, reading.inputs, clues)}
                                     : companion_axes(dataset, data_.axes, first_input().axes(), clues);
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
      (key == "data.mask" || (key == "data.target" && head_ == Head::softmax && !is_one_hot()))) {
    refuse("{} has {}, but {} must be one number for each voxel{}", field.place(), field.describe(), key,
           key == "data.mask"
               ? ""
               : "; for a channel for each class, set data.target_transform = \"one_hot\"; for labels that "
                 "may overlap, train.loss = \"bce\"; for several samples, give data.axes a t");
  }
  if (data_.lead > 0 && field.axes().t_is_ensemble) {
    refuse("{}: its volumes are the members of an ensemble, and data.lead needs time steps", field.place());
  }
  if (key != "data.target") return;
  if (data_.lead > 0 && field.frames() <= data_.lead) {
    refuse("{} has {}, too few for data.lead = {}; data.axes says which axis is t", field.place(),
           count_of(field.frames(), "time step"), data_.lead);
  }
  if (data_.lead == 0 &&
      std::ranges::any_of(inputs_, [&](const Field& input) { return input.dataset().is(field.dataset()); })) {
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

std::vector<uint8_t> VolumeFile::read_mask(int frame, const Box& box) const {
  if (!mask_) return {};
  std::vector<float> values(voxel_count(box.extent));
  mask_->read(frame, box, values.data(), 1);
  std::vector<uint8_t> mask(values.size());
  std::ranges::transform(values, mask.begin(), [](float value) { return value > 0.5F; });
  return mask;
}

void VolumeFile::read_input(int frame, const Box& box, Block& block, Precision precision) const {
  block.extent = box.extent;
  block.input.reshape(block.voxels(), input_channels());
  block.mask = read_mask(frame, box);
  read_channels(block.input, inputs_, precision, [&](auto& values) {
    read_stacked(inputs_, frame, box, values.data(), block.input.pitch);
    mask_missing_inputs(std::span(values), block);
  });
}

// Makes NaN of what is not finite or is outside the mask, which may have changed by the time of the target.
// `values` has room for (voxel, pitch).
template <class T>
void VolumeFile::read_target(int frame, int lead, const Box& box, const Block& block,
                             std::vector<T>& values) const {
  const int channels = target_channels();
  const auto pitch = static_cast<int>(std::ssize(values) / block.voxels());
  if constexpr (std::is_same_v<T, double>) {
    if (is_one_hot()) read_one_hot(frame + lead, box, values);
  }
  if (!is_one_hot()) read_stacked(targets_, frame + lead, box, values.data(), pitch);
  for (T& value : values) value = is_value(value) ? value : NAN;
  const std::vector<uint8_t> later_mask = lead > 0 ? read_mask(frame + lead, box) : std::vector<uint8_t>();
  for (const std::vector<uint8_t>* mask : {&block.mask, &later_mask}) {
    for (int64_t v = 0; v < std::ssize(*mask); ++v) {
      if ((*mask)[v] == 0) std::fill_n(values.begin() + v * pitch, channels, NAN);
    }
  }
}

// In parts, since all channels of a large box would take far more memory than its labels do.
void VolumeFile::read_one_hot(int frame, const Box& box, std::span<double> labels) const {
  constexpr int64_t kMostValues = 1 << 19;
  const int channels = channels_of(targets_);
  const Partition parts{box.extent, patch_within({&box.extent, 1}, kMostValues / channels)};
  std::vector<double> values;
  std::vector<double> decoded;
  for (int64_t i = 0; i < parts.count(); ++i) {
    const Box part = parts.at(i);
    decoded.resize(voxel_count(part.extent));
    values.resize(decoded.size() * channels);
    read_stacked(targets_, frame, moved(part, box.origin), values.data(), channels);
    // Channels may mark unlabelled voxels themselves, with a value such as 255 that is no class.
    if (data_.ignore_label >= channels)
      std::ranges::replace(values, static_cast<double>(*data_.ignore_label), NAN);
    decode_one_hot(values, channels, target_place(), decoded);
    copy_box(decoded.data(), part.extent, {.extent = part.extent}, labels.data(), box.extent, part.origin, 1);
  }
}

// Connectomics numbers its objects past 2^53, where neighbouring integers share a double.
void VolumeFile::tell_large_ids_apart(int frame, const Box& box, std::span<double> labels) const {
  if (is_one_hot() || std::ranges::none_of(targets_, &Field::has_64_bit_integers) ||
      std::ranges::none_of(labels, may_be_rounded)) {
    return;
  }
  const int channels = target_channels();
  std::vector<int64_t> stored(labels.size());
  for (int first = 0; const Field& field : targets_) {
    if (field.has_64_bit_integers()) field.read(frame, box, stored.data() + first, channels);
    first += field.channels();
  }
  separate_large_labels(labels, stored, data_);
}

template <class T>
void VolumeFile::read_quantities(int frame, const Box& box, bool compares, Block& block,
                                 std::vector<T>& values) const {
  read_target(frame, data_.lead, box, block, values);
  if (!compares) return;
  std::vector<T> earlier(values.size());
  read_target(frame, 0, box, block, earlier);
  block.persistence = persistence_of(values, earlier, block.target.count, block.target.pitch, head_);
}

std::vector<double> VolumeFile::read_labels(int frame, int lead, const Box& box, const Block& block) const {
  // A boundary depends on the voxels just outside the box.
  const Box around = grown(box, data_.target_transform == TargetTransform::boundaries ? 1 : 0, extent());
  const bool is_larger = around.extent != box.extent;
  Block larger;
  if (is_larger) read_input(frame, around, larger, Precision::float32);
  std::vector<double> labels(voxel_count(around.extent) * target_channels());
  read_target(frame, lead, around, is_larger ? larger : block, labels);
  tell_large_ids_apart(frame + lead, around, labels);
  transform_labels(labels, around.extent, data_, target_place());
  if (!is_larger) return labels;
  std::vector<double> inner(block.voxels() * target_channels());
  copy_box(labels.data(), around.extent, within(box, around), inner.data(), box.extent, {},
           target_channels());
  return inner;
}

void VolumeFile::read(int frame, const Box& box, Parts parts, Block& block, Precision precision) const {
  read_input(frame, box, block, precision);
  Channels& target = block.target;
  target.reshape(block.voxels(), parts == Parts::input ? 0 : target_channels());
  if (parts == Parts::input) return;
  const bool compares = parts == Parts::persistence && data_.lead > 0;
  if (head_ == Head::linear) {
    return read_channels(target, targets_, precision,
                         [&](auto& values) { read_quantities(frame, box, compares, block, values); });
  }
  const std::vector<double> labels = read_labels(frame, data_.lead, box, block);
  (head_ == Head::softmax ? index_labels : flag_labels)(labels, target_place(), block);
  if (compares) {
    block.persistence =
        persistence_of(labels, read_labels(frame, 0, box, block), target.count, target.count, head_);
  }
}

std::shared_ptr<const VolumeFile> reopen(const std::filesystem::path& path,
                                         std::span<const io::FileStamp> stamps, const Reading& reading) {
  std::shared_ptr<const VolumeFile> file;
  const std::string error = input_error_of([&] { file = std::make_shared<const VolumeFile>(path, reading); });
  for (const io::FileStamp& stamp : stamps) stamp.require_unchanged();
  if (!file) throw InputError(error);
  return file;
}

}  // namespace ag

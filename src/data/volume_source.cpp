#include "data/volume_source.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"
#include "data/files.h"
#include "data/labels.h"

namespace ag {
namespace {

int channels_of(std::span<const Field> fields) {
  int channels = 0;
  for (const Field& field : fields) channels += field.channels();
  return channels;
}

Channels read_stacked(std::span<const Field> fields, int frame) {
  Channels stack(voxel_count(fields.front().extent()), channels_of(fields));
  int first = 0;
  for (const Field& field : fields) {
    field.read(stack.values.data() + first, stack.pitch, frame);
    first += field.channels();
  }
  return stack;
}

bool finite(float value) { return std::isfinite(value); }

void mask_missing_inputs(Volume& volume) {
  Channels& input = volume.input;
  if (volume.mask.empty() && std::ranges::all_of(input.values, finite)) return;
  volume.mask.resize(volume.voxels(), 1);
  for (int64_t v = 0; v < volume.voxels(); ++v) {
    if (volume.mask[v] != 0 && !std::all_of(input.at(v), input.at(v) + input.count, finite)) {
      volume.mask[v] = 0;
      ++volume.missing;
    }
    if (volume.mask[v] == 0) std::fill_n(input.at(v), input.count, 0.0F);
  }
}

// Makes NaN of what is not finite, and of every voxel that is outside either mask. `values` is (voxel,
// pitch).
template <class T>
void leave_out_missing(std::vector<T>& values, const Volume& volume, const std::vector<uint8_t>& own_mask) {
  const int64_t pitch = std::ssize(values) / volume.voxels();
  std::ranges::replace_if(
      values, [](T value) { return std::isinf(value); }, NAN);
  for (const std::vector<uint8_t>* mask : {&volume.mask, &own_mask}) {
    for (int64_t v = 0; v < std::ssize(*mask); ++v) {
      if ((*mask)[v] == 0) std::fill_n(values.begin() + v * pitch, pitch, NAN);
    }
  }
}

// Where the earlier target has no value, the error is taken to be the mean of the rest.
std::vector<double> persistence_errors(const Channels& target, const Channels& earlier, Head head) {
  std::vector<double> errors;
  for (int c = 0; c < target.count; ++c) {
    double sum = 0;
    double counted = 0;
    double compared = 0;
    for (size_t i = c; i < target.values.size(); i += target.pitch) {
      const double change = double{target.values[i]} - earlier.values[i];
      counted += std::isnan(target.values[i]) ? 0 : 1;
      if (std::isnan(change)) continue;
      compared += 1;
      sum += head == Head::linear ? change * change : change == 0 ? 0 : 1;
    }
    errors.push_back(counted > 0 ? sum / compared * counted : 0);
  }
  return errors;
}

}  // namespace

Field VolumeSource::open(const io::InputFile& own_file, const std::string& spec, const std::string& key) {
  const DatasetAddress address(file_, spec);
  Field field((address.file == file_ ? own_file : io::InputFile(address.file)).dataset(address.name, key),
              data_.axes);
  if (field.frames() > 0 && frames_ > 0 && field.frames() != frames_) {
    refuse("{} has {}, but other datasets of {} have {}", field.place(),
           count_of(field.frames(), "time step"), file_.string(), frames_);
  }
  frames_ = std::max(frames_, field.frames());
  if (inputs_.empty()) return field;
  Extent covered = field.extent();
  if (key == "data.mask" && !field.has_z_axis()) covered[0] = extent()[0];
  if (covered != extent()) {
    refuse("{} has {}, but {} has {}; if the axes are in another order, set data.axes", field.place(),
           field.describe(), inputs_.front().place(), inputs_.front().describe());
  }
  if (field.channels() > 1 && (key == "data.mask" || (key == "data.target" && head_ == Head::softmax))) {
    refuse("{} has {}, but {} must be one number for each voxel{}", field.place(), field.describe(), key,
           key == "data.mask" ? "" : "; for several labels at once, set train.loss = \"bce\"");
  }
  if (key == "data.target" && data_.lead > 0 && field.frames() <= data_.lead) {
    refuse("{} has {}, too few for data.lead = {}; data.axes says which axis is t", field.place(),
           count_of(field.frames(), "time step"), data_.lead);
  }
  return field;
}

VolumeSource::VolumeSource(const std::filesystem::path& file, const Config& config, bool with_target)
    : file_(file), data_(config.data), head_(config.head()) {
  const io::InputFile own_file(file);
  for (const std::string& spec : data_.input) inputs_.push_back(open(own_file, spec, "data.input"));
  if (with_target) {
    for (const std::string& spec : data_.target) targets_.push_back(open(own_file, spec, "data.target"));
  }
  if (!data_.mask.empty()) mask_ = open(own_file, data_.mask, "data.mask");
  if (const int most = std::max(input_channels(), target_channels()); most > kMostChannels) {
    refuse("{}: its datasets stack up to {} channels, and the limit is {}", file.string(), most,
           kMostChannels);
  }
}

int VolumeSource::input_channels() const { return channels_of(inputs_); }
int VolumeSource::target_channels() const { return channels_of(targets_); }

void VolumeSource::require_channels(int inputs, int targets, std::string_view other) const {
  const auto require = [&](std::span<const Field> fields, int wanted, const char* key) {
    if (fields.empty() || channels_of(fields) == wanted) return;
    refuse("{}: {} gives {}, but {} has {}; {} has {}", file_.string(), key,
           count_of(channels_of(fields), "channel"), other, wanted, fields.front().place(),
           fields.front().describe());
  };
  require(inputs_, inputs, "data.input");
  require(targets_, targets, "data.target");
}

size_t VolumeSource::bytes() const {
  const size_t floats = pitch_of(input_channels()) + (targets_.empty() ? 0 : pitch_of(target_channels()));
  return voxel_count(extent()) * (floats * sizeof(float) + 1);
}

std::vector<uint8_t> VolumeSource::read_mask(int frame) const {
  if (!mask_) return {};
  const Channels values = read_stacked({&*mask_, 1}, frame);
  std::vector<uint8_t> mask(voxel_count(extent()));
  for (auto plane = mask.begin(); plane != mask.end(); plane += std::ssize(values.values)) {
    std::ranges::transform(values.values, plane, [](float value) { return value > 0.5F; });
  }
  return mask;
}

Channels VolumeSource::read_target(Volume& volume, int frame) const {
  // A mask with a t axis may have changed by the time of the target.
  const std::vector<uint8_t> own_mask = data_.lead > 0 ? read_mask(frame) : std::vector<uint8_t>();
  if (head_ == Head::linear) {
    Channels values = read_stacked(targets_, frame);
    leave_out_missing(values.values, volume, own_mask);
    return values;
  }
  const int channels = target_channels();
  std::vector<double> labels(volume.voxels() * channels);
  for (int first = 0; const Field& field : targets_) {
    field.read(labels.data() + first, channels, frame);
    first += field.channels();
  }
  leave_out_missing(labels, volume, own_mask);
  transform_labels(labels, volume.extent, data_);
  return head_ == Head::softmax ? index_labels(labels, volume) : flag_labels(labels, volume);
}

Volume VolumeSource::read(int index) const {
  Volume volume{.file = file_,
                .name = has_frames() ? fmt::format("{}[t={}]", file_.string(), index) : file_.string(),
                .extent = extent(),
                .stored_spacing = inputs_.front().spacing(),
                .input = read_stacked(inputs_, index)};
  volume.spacing = data_.spacing ? data_.spacing : volume.stored_spacing;
  volume.mask = read_mask(index);
  mask_missing_inputs(volume);
  if (targets_.empty()) return volume;
  volume.target_place = targets_.front().place();
  volume.target = read_target(volume, index + data_.lead);
  if (data_.lead == 0) return volume;
  const size_t own_labels = volume.labels.size();
  volume.persistence = persistence_errors(volume.target, read_target(volume, index), head_);
  volume.labels.resize(own_labels);
  return volume;
}

}  // namespace ag

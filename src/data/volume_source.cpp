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

Channels read_stacked(std::span<const Field> fields) {
  Channels stack(voxel_count(fields.front().extent()), channels_of(fields));
  int first = 0;
  for (const Field& field : fields) {
    field.read(stack.values.data() + first, stack.pitch);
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

void leave_out_missing_values(Volume& volume) {
  for (int64_t v = 0; v < volume.voxels(); ++v) {
    for (float& value : std::span(volume.target.at(v), volume.target.count)) {
      if (!volume.exists(v) || !finite(value)) value = NAN;
    }
  }
}

}  // namespace

VolumeSource::VolumeSource(const std::filesystem::path& file, const DataConfig& data, bool with_target)
    : file_(file), data_(data) {
  const io::InputFile own_file(file);
  const auto open = [&](const std::string& spec, const std::string& key) {
    const DatasetAddress address(file, spec);
    Field field((address.file == file ? own_file : io::InputFile(address.file)).dataset(address.name, key),
                data.axes);
    if (inputs_.empty()) return field;
    Extent extent = field.extent();
    if (key == "data.mask" && !field.has_z_axis()) extent[0] = this->extent()[0];
    if (extent != this->extent()) {
      refuse("{} has {}, but {} has {}; if the axes are in another order, set data.axes", field.place(),
             field.describe(), inputs_.front().place(), inputs_.front().describe());
    }
    if (field.channels() > 1 &&
        (key == "data.mask" || (key == "data.target" && data.task == Task::classify))) {
      refuse("{} has {}, but {} must be one number for each voxel", field.place(), field.describe(), key);
    }
    return field;
  };
  for (const std::string& spec : data.input) inputs_.push_back(open(spec, "data.input"));
  if (with_target) {
    for (const std::string& spec : data.target) targets_.push_back(open(spec, "data.target"));
  }
  if (!data.mask.empty()) mask_ = open(data.mask, "data.mask");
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

void VolumeSource::read_mask(Volume& volume) const {
  if (!mask_) return;
  const Channels values = read_stacked({&*mask_, 1});
  volume.mask.resize(volume.voxels());
  for (auto plane = volume.mask.begin(); plane != volume.mask.end(); plane += std::ssize(values.values)) {
    std::ranges::transform(values.values, plane, [](float value) { return value > 0.5F; });
  }
}

Volume VolumeSource::read() const {
  Volume volume{.file = file_,
                .extent = extent(),
                .spacing = data_.spacing ? data_.spacing : inputs_.front().spacing(),
                .input = read_stacked(inputs_)};
  read_mask(volume);
  mask_missing_inputs(volume);
  if (targets_.empty()) return volume;
  volume.target_place = targets_.front().place();
  if (data_.task == Task::classify) {
    std::vector<double> labels(volume.voxels());
    targets_.front().read(labels.data(), 1);
    set_labels(volume, labels, data_.ignore_label);
  } else {
    volume.target = read_stacked(targets_);
    leave_out_missing_values(volume);
  }
  return volume;
}

}  // namespace ag

#include "predict/stored_labels.h"

#include <set>

#include "base/parallel.h"
#include "data/formats.h"
#include "data/tiles.h"

namespace ag {
namespace {

// The orders that the dimensions of an output may have, in the letters of its grid, the likeliest first.
// Formats differ in which axes of length 1 they keep, in where they put t and c, and in whether they name
// any.
std::vector<std::string> orders_to_try(const storage::ArraySource& labels, const OutputGrid& grid,
                                       int channels) {
  std::string named;
  static_cast<void>(input_error_of([&] { named = input_axes(labels, "", channels).letters; }));
  std::vector<std::string> orders{named};
  std::ranges::replace(orders.emplace_back(named), 'c', 't');
  const std::string& leading = grid.leading_axes();
  for (const char* rest : {"zyx", "yx", "czyx", "cyx"}) orders.push_back(leading + rest);
  std::erase(orders.emplace_back(grid.input_axes()), 'c');
  orders.push_back(grid.input_axes());
  return orders;
}

Field open_labels(const std::filesystem::path& output, const OutputFormat& format, const VolumeFile& input,
                  const Model& model, storage::BlockCache& cache) {
  const auto file = open_container(output);
  const storage::ArrayReader reader(
      file->open(format.holds_one_image() ? file->names().front() : "labels", ""), cache);
  const OutputGrid grid(input, !is_native(*format.file));
  std::string own_axes = "zyx";
  for (int axis = 0; axis < 3; ++axis) own_axes[grid.volume_axis(axis)] = "zyx"[axis];
  const int channels = model.target_channels();
  for (std::string letters : orders_to_try(reader.source(), grid, channels)) {
    if (grid.stacks_frames()) std::ranges::replace(letters, 'z', 't');
    const std::set distinct(letters.begin(), letters.end());
    if (letters.size() != reader.source().shape().size() || distinct.size() != letters.size()) continue;
    Field field(reader, {letters});
    field.turn(own_axes);
    if (field.extent() == input.extent() && field.channels() == channels &&
        std::max(field.samples(), 1) * std::max(field.steps(), 1) == input.volumes()) {
      return field;
    }
  }
  refuse("{}: its labels do not have the shape of {}; remove it, to predict it again", output.string(),
         input.path().string());
}

}  // namespace

StoredLabels::StoredLabels(const std::filesystem::path& output, const OutputFormat& format,
                           const VolumeFile& input, const Model& model, storage::BlockCache& cache)
    : config_(model.config), field_(open_labels(output, format, input, model, cache)) {}

// As sums_of_tile() has it, or kNoLabel for the background and outside the mask.
int32_t StoredLabels::label_of(double value, int channel) const {
  const DataConfig& data = config_.data;
  if (config_.head() == Head::sigmoid) return value == 1 ? channel : kNoLabel;
  if (data.finds_objects()) {
    if (value > std::min<double>(static_cast<double>(voxel_count(field_.extent())), INT32_MAX))
      refuse("{}: it holds {:.0f}, which is more objects than there are voxels", field_.place(), value);
    return value >= 1 ? static_cast<int32_t>(value) : kNoLabel;
  }
  const auto index =
      std::ranges::find(data.classes, value, [](int64_t label) { return static_cast<double>(label); }) -
      data.classes.begin();
  return index == std::ssize(data.classes) || index == data.background_index() ? kNoLabel
                                                                               : static_cast<int32_t>(index);
}

LabelSums StoredLabels::sums_of(int stored_frame) const {
  constexpr int64_t kMostValues = 1 << 18;
  const int channels = field_.channels();
  const int steps = std::max(field_.steps(), 1);
  const Extent chunk = field_.grain();
  const Partition boxes{field_.extent(), patch_within({&chunk, 1}, kMostValues / channels)};
  std::mutex mutex;
  LabelSums sums;
  parallel_for(boxes.count(), [&](int64_t index) {
    const Box box = boxes.at(index);
    std::vector<int32_t> labels(voxel_count(box.extent));
    std::vector<double> values(labels.size() * channels);
    field_.read({stored_frame / steps, stored_frame % steps}, box, values.data(), channels);
    for (int c = 0; c < channels; ++c) {
      for (size_t v = 0; v < labels.size(); ++v) {
        const double value = values[v * channels + c];
        labels[v] = v > 0 && value == values[(v - 1) * channels + c] ? labels[v - 1] : label_of(value, c);
      }
      const std::vector<Component> pieces = sums_by_label(find_runs(labels, box, kNoLabel));
      const std::scoped_lock lock(mutex);
      sums.add(pieces);
    }
  });
  return sums;
}

}  // namespace ag

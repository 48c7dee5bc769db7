#include "data/block_reader.h"

#include <atomic>
#include <cfloat>

#include "base/parallel.h"
#include "data/labels.h"
#include "data/tiles.h"

namespace ag {
namespace {

template <class T>
void read_stacked(std::span<const Field> fields, const Frame& frame, const Box& box, T* out, int pitch) {
  for (const Field& field : fields) {
    field.read(frame, box, out, pitch);
    out += field.channels();
  }
}

// Past this, the square of a value is no double.
constexpr double kLargestValue = 1e150;

bool is_value(float value) { return std::isfinite(value); }
bool is_value(double value) { return std::abs(value) < kLargestValue; }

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

template <class T>
bool all_values_in_parallel(std::span<const T> values) {
  constexpr int64_t kValuesOfTask = 1 << 16;
  std::atomic<bool> are_all = true;
  parallel_for(ceil_div<int64_t>(std::ssize(values), kValuesOfTask), [&](int64_t task) {
    const std::span<const T> rest = values.subspan(task * kValuesOfTask);
    if (!all_values(rest.first(std::min<size_t>(rest.size(), kValuesOfTask)))) are_all = false;
  });
  return are_all;
}

// `values` is laid out as the block's input.
template <class T>
void mask_missing_inputs(std::span<T> values, Block& block) {
  const auto voxel = [&](int64_t v) { return values.subspan(v * block.input.pitch, block.input.count); };
  block.missing = 0;
  if (!all_values_in_parallel<T>(values)) {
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

// Nothing but the mask has to be read for such a block.
bool is_outside_mask(const Block& block) {
  return !block.mask.empty() && std::ranges::none_of(block.mask, std::identity());
}

// Time steps are given as their distance from the frame's own.
class BlockReader {
 public:
  BlockReader(const VolumeFile& file, int frame, RolloutStep rollout = {})
      : file_(file),
        data_(file.data()),
        start_(file.frame_of(frame)),
        stretch_(file.timeline().around(start_)),
        rollout_(std::move(rollout)),
        now_(rollout_.step * data_.lead) {}

  void read(const Box& box, Parts parts, Block& block, Precision precision) const;
  std::vector<uint8_t> read_mask(int later, const Box& box) const;
  TrueObjects read_objects(int later, const Box& box) const;

  int now() const { return now_; }

 private:
  // Beyond a gap in time, all is missing, as it is before the first step.
  Frame frame_at(int later) const {
    return {start_.sample, stretch_.has(start_.step + later) ? start_.step + later : -1};
  }

  void read_input(const Box& box, Block& block, Precision precision) const;
  template <class T>
  void stack_inputs(const Box& box, T* out, int pitch) const;
  template <class T>
  void read_predicted(int later, int output, const Box& box, T* out, int pitch) const;

  template <class T>
  void read_target(int later, const Box& box, const Block& block, std::vector<T>& values) const;
  void read_one_hot(const Frame& frame, const Box& box, std::span<double> labels) const;
  std::vector<int64_t> read_large_ids(const Frame& frame, const Box& box,
                                      std::span<const double> labels) const;
  template <class T>
  void read_quantities(const Box& box, Parts parts, Block& block, std::vector<T>& values) const;
  std::vector<double> read_labels(int later, const Box& box, const Block& block) const;

  const VolumeFile& file_;
  const DataConfig& data_;
  Coding coding_ = file_.coding();
  Frame start_;
  Timeline::Stretch stretch_;
  RolloutStep rollout_;
  int now_;  // of the input
};

// Past the end of its series, a rollout keeps the last mask.
std::vector<uint8_t> BlockReader::read_mask(int later, const Box& box) const {
  if (!file_.mask()) return {};
  std::vector<float> values(voxel_count(box.extent));
  file_.mask()->read(frame_at(std::min(later, stretch_.last - start_.step)), box, values.data(), 1);
  std::vector<uint8_t> mask(values.size());
  std::ranges::transform(values, mask.begin(), [](float value) { return value > 0.5F; });
  return mask;
}

template <class T>
void BlockReader::read_predicted(int later, int output, const Box& box, T* out, int pitch) const {
  std::vector<double> values(voxel_count(box.extent));
  rollout_.states->read(rollout_.member, later / data_.lead - 1, output, box, values);
  // An exponential may have been rounded to zero.
  const double least = data_.takes_logarithm() ? FLT_MIN : -INFINITY;
  for (size_t v = 0; v < values.size(); ++v) out[v * pitch] = static_cast<T>(std::max(values[v], least));
}

template <class T>
void BlockReader::stack_inputs(const Box& box, T* out, int pitch) const {
  const std::span<const InputChannel> channels = file_.lagged_channels();
  int first = 0;
  for (const Field& field : file_.inputs()) {
    for (const int64_t lag : field.steps() > 0 ? data_.lags() : std::vector<int64_t>{0}) {
      const auto later = static_cast<int>(now_ - lag);
      const auto is_predicted = [&](int c) { return later > 0 && channels[c].output != InputChannel::kNone; };
      // One array may hold both the state and what were other datasets in training.
      bool needs_file = false;
      for (int c = first; c < first + field.channels(); ++c) needs_file |= !is_predicted(c);
      if (needs_file) field.read(frame_at(later), box, out + first, pitch);
      for (int c = first; c < first + field.channels(); ++c) {
        if (is_predicted(c)) read_predicted(later, channels[c].output, box, out + c, pitch);
      }
      first += field.channels();
    }
  }
  for (const double value : file_.uniform_inputs(start_, rollout_.step)) {
    for (int64_t v = 0; v < voxel_count(box.extent); ++v) out[v * pitch + first] = static_cast<T>(value);
    ++first;
  }
}

void BlockReader::read_input(const Box& box, Block& block, Precision precision) const {
  block.extent = box.extent;
  block.input.reshape(block.voxels(), file_.input_channels());
  block.mask = read_mask(now_, box);
  for (const int64_t lag :
       file_.mask() && file_.mask()->steps() > 0 ? data_.history : std::vector<int64_t>()) {
    if (lag > 0)
      std::ranges::transform(block.mask, read_mask(now_ - static_cast<int>(lag), box), block.mask.begin(),
                             std::bit_and());
  }
  read_channels(block.input, file_.inputs(), precision, [&](auto& values) {
    if (!is_outside_mask(block)) stack_inputs(box, values.data(), block.input.pitch);
    mask_missing_inputs(std::span(values), block);
    if (coding_.changes_input())
      coding_.encode_input(std::span(values), block.input.pitch, block.mask, file_.first_input().place());
  });
}

// Makes NaN of what is not finite or is outside the mask, which may have changed by the time of the target.
// `values` has room for (voxel, pitch).
template <class T>
void BlockReader::read_target(int later, const Box& box, const Block& block, std::vector<T>& values) const {
  const int channels = file_.target_channels();
  const auto pitch = static_cast<int>(std::ssize(values) / block.voxels());
  const bool reads = !is_outside_mask(block);
  if constexpr (std::is_same_v<T, double>) {
    if (reads && file_.is_one_hot()) read_one_hot(frame_at(later), box, values);
  }
  if (reads && !file_.is_one_hot()) read_stacked(file_.targets(), frame_at(later), box, values.data(), pitch);
  for (T& value : values) value = is_value(value) ? value : NAN;
  const std::vector<uint8_t> later_mask = later > now_ ? read_mask(later, box) : std::vector<uint8_t>();
  for (const std::vector<uint8_t>* mask : {&block.mask, &later_mask}) {
    for (int64_t v = 0; v < std::ssize(*mask); ++v) {
      if ((*mask)[v] == 0) std::fill_n(values.begin() + v * pitch, channels, NAN);
    }
  }
}

// In parts, since all channels of a large box would take far more memory than its labels do.
void BlockReader::read_one_hot(const Frame& frame, const Box& box, std::span<double> labels) const {
  constexpr int64_t kMostValues = 1 << 19;
  const int channels = channels_of(file_.targets());
  const Partition parts{box.extent, patch_within({&box.extent, 1}, kMostValues / channels)};
  std::vector<double> values;
  std::vector<double> decoded;
  for (int64_t i = 0; i < parts.count(); ++i) {
    const Box part = parts.at(i);
    decoded.resize(voxel_count(part.extent));
    values.resize(decoded.size() * channels);
    read_stacked(file_.targets(), frame, moved(part, box.origin), values.data(), channels);
    // Channels may mark unlabelled voxels themselves, with a value such as 255 that is no class.
    if (data_.ignore_label >= channels)
      std::ranges::replace(values, static_cast<double>(*data_.ignore_label), NAN);
    decode_one_hot(values, channels, file_.target_place(), decoded);
    copy_box(decoded.data(), part.extent, {.extent = part.extent}, labels.data(), box.extent, part.origin, 1);
  }
}

// Connectomics numbers its objects past 2^53, where neighbouring integers share a double. Empty unless
// any of the labels may be such.
std::vector<int64_t> BlockReader::read_large_ids(const Frame& frame, const Box& box,
                                                 std::span<const double> labels) const {
  if (file_.is_one_hot() || std::ranges::none_of(file_.targets(), &Field::has_64_bit_integers) ||
      std::ranges::none_of(labels, may_be_rounded)) {
    return {};
  }
  const int channels = file_.target_channels();
  std::vector<int64_t> stored(labels.size());
  for (int first = 0; const Field& field : file_.targets()) {
    if (field.has_64_bit_integers()) field.read(frame, box, stored.data() + first, channels);
    first += field.channels();
  }
  return stored;
}

// The box may reach past the volume's ends, where voxels are unknown unless the axis is periodic.
TrueObjects BlockReader::read_objects(int later, const Box& box) const {
  std::vector<int32_t> numbers(voxel_count(box.extent), kUnknown);
  IdNumbering numbering(data_, file_.target_place());
  for_each_wrapped_part(box, {file_.extent(), file_.periodic()}, [&](const Box& part, const Extent& shift) {
    Block block;
    read_input(part, block, Precision::float32);
    std::vector<double> ids(block.voxels());
    read_target(later, part, block, ids);
    copy_box(numbering.numbers_of(ids, read_large_ids(frame_at(later), part, ids)).data(), part.extent,
             {.extent = part.extent}, numbers.data(), box.extent, within(moved(part, shift), box).origin, 1);
  });
  return {std::move(numbers), std::move(numbering).ids()};
}

template <class T>
void BlockReader::read_quantities(const Box& box, Parts parts, Block& block, std::vector<T>& values) const {
  const Channels& target = block.target;
  read_target(now_ + data_.lead, box, block, values);
  if (parts == Parts::persistence && data_.lead > 0) {
    std::vector<T> earlier(values.size());
    read_target(0, box, block, earlier);
    block.persistence = persistence_of(values, earlier, target.count, target.pitch, /*are_labels=*/false);
  }
  if (!file_.encodes_target() || !coding_.changes_target()) return;
  block.stored_target.resize(parts == Parts::persistence ? target.count : 0);
  for (size_t c = 0; c < block.stored_target.size(); ++c) {
    std::vector<double> known;
    for (size_t i = c; i < values.size(); i += target.pitch) {
      if (!std::isnan(values[i])) known.push_back(values[i]);
    }
    block.stored_target[c] = moments_of(known);
  }
  coding_.encode_target(std::span(values), target.pitch, block.input, file_.target_place());
}

std::vector<double> BlockReader::read_labels(int later, const Box& box, const Block& block) const {
  if (data_.finds_objects()) {
    // Only training settles the rim. Until then, as in `init`, any will do.
    const Extent depths = rim_depths(
        data_.rim.value_or(1),
        voxel_proportions(data_.spacing ? data_.spacing : file_.first_input().spacing(), file_.extent()));
    return interiors_and_rims(read_objects(later, padded(box, depths)).numbers, box.extent, depths);
  }
  // A boundary depends on the voxels just outside the box.
  const Box around =
      grown(box, data_.target_transform == TargetTransform::boundaries ? 1 : 0, file_.extent());
  const bool is_larger = around.extent != box.extent;
  Block larger;
  if (is_larger) read_input(around, larger, Precision::float32);
  std::vector<double> labels(voxel_count(around.extent) * file_.target_channels());
  read_target(later, around, is_larger ? larger : block, labels);
  if (const std::vector<int64_t> stored = read_large_ids(frame_at(later), around, labels); !stored.empty())
    separate_large_labels(labels, stored, data_);
  transform_labels(labels, around.extent, data_, file_.target_place());
  if (!is_larger) return labels;
  std::vector<double> inner(block.voxels() * file_.target_channels());
  copy_box(labels.data(), around.extent, within(box, around), inner.data(), box.extent, {},
           file_.target_channels());
  return inner;
}

void BlockReader::read(const Box& box, Parts parts, Block& block, Precision precision) const {
  // Differences are taken before any rounding, so that they do not depend on the precision.
  const bool encodes = coding_.changes_input() || (parts != Parts::input && coding_.changes_target());
  const Precision working = encodes ? Precision::full : precision;
  read_input(box, block, working);
  Channels& target = block.target;
  target.reshape(block.voxels(), parts == Parts::input ? 0 : file_.target_channels());
  if (parts != Parts::input && file_.head() == Head::linear) {
    read_channels(target, file_.targets(), working,
                  [&](auto& values) { read_quantities(box, parts, block, values); });
  } else if (parts != Parts::input) {
    const std::vector<double> labels = read_labels(data_.lead, box, block);
    (file_.head() == Head::softmax ? index_labels : flag_labels)(labels, file_.target_place(), block);
    if (parts == Parts::persistence && data_.lead > 0) {
      block.persistence =
          persistence_of(labels, read_labels(0, box, block), target.count, target.count, /*are_labels=*/true);
    }
  }
  if (working == precision) return;
  block.input.unrounded.clear();
  target.unrounded.clear();
}

}  // namespace

void read_block(const VolumeFile& file, int frame, const Box& box, Parts parts, Block& block,
                Precision precision, const RolloutStep& rollout) {
  BlockReader(file, frame, rollout).read(box, parts, block, precision);
}

TrueObjects read_objects(const VolumeFile& file, int frame, const Box& box) {
  return BlockReader(file, frame).read_objects(file.data().lead, box);
}

Box part_within_mask(const VolumeFile& file, int frame, const Box& box, const RolloutStep& rollout) {
  const BlockReader reader(file, frame, rollout);
  return moved(bounding_box(reader.read_mask(reader.now(), box), box.extent), box.origin);
}

}  // namespace ag

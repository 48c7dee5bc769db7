#include "data/held_volume.h"

#include <numeric>

#include "base/parallel.h"
#include "data/labels.h"
#include "data/tiles.h"
#include "kernels/math/crop.h"

namespace ag {
namespace {

std::vector<NarrowArray::Levels> levels_of(std::span<const Field> fields) {
  std::vector<NarrowArray::Levels> levels;
  for (const Field& field : fields)
    levels.insert(levels.end(), field.channels(), {field.packing().scale, field.packing().offset});
  return levels;
}

std::vector<NarrowArray::Levels> input_levels_of(const VolumeFile& file) {
  std::vector<NarrowArray::Levels> levels;
  for (const Field& field : file.inputs()) {
    const size_t lags = field.steps() > 0 ? file.data().lags().size() : 1;
    levels.insert(levels.end(), lags * field.channels(), levels_of({&field, 1}).front());
  }
  levels.resize(file.input_channels());
  return levels;
}

// One array for each channel, of the voxels in the runs.
template <class Runs>
std::vector<NarrowArray> narrowed(const Channels& channels, const Runs& runs,
                                  std::span<const NarrowArray::Levels> levels) {
  const size_t count = runs.back().first_value + runs.back().end - runs.back().begin;
  std::vector<NarrowArray> arrays;
  arrays.reserve(channels.count);
  channels.visit([&]<class T>(const std::vector<T>& values) {
    if (channels.count == 1 && runs.size() == 1) {
      arrays.emplace_back(std::span(values).subspan(runs.front().begin, count), levels[0]);
      return;
    }
    std::vector<int> voxels(count);
    for (const auto& run : runs)
      std::iota(&voxels[run.first_value], &voxels[run.first_value] + (run.end - run.begin), run.begin);
    std::vector<T> gathered(count);
    for (int c = 0; c < channels.count; ++c) {
      for (size_t i = 0; i < count; ++i) gathered[i] = values[int64_t{voxels[i]} * channels.pitch + c];
      arrays.emplace_back(std::span<const T>(gathered), levels[c]);
    }
  });
  return arrays;
}

// Gives some voxels what those outside the mask hold.
template <class T>
void blank(std::vector<T>& values, const Channels& channels, int64_t first, int64_t count, float value) {
  if (values.empty()) return;
  T* out = &values[first * channels.pitch];
  if (value == 0) {
    std::fill_n(out, count * channels.pitch, T{0});
  } else if (channels.count == channels.pitch) {
    std::fill_n(out, count * channels.pitch, value);
  } else {
    for (int64_t v = 0; v < count; ++v) std::fill_n(out + v * channels.pitch, channels.count, value);
  }
}

}  // namespace

// Where a piece's values go in a block. One object serves piece after piece, so that it keeps its memory.
class HeldVolume::Overlap {
 public:
  // For the voxels of `part`, which lies within both the piece and the block's box.
  void find(const Piece& piece, const Box& part, const Box& box) {
    in_block_.clear();
    in_order_.clear();
    voxels_.clear();
    const Extent from = within(part, piece.box).origin;
    const Extent to = within(part, box).origin;
    auto run = piece.runs.begin();
    for (int z = 0; z < part.extent[0]; ++z) {
      run = std::ranges::upper_bound(run, piece.runs.end(),
                                     math::flat_index(piece.box.extent, from[0] + z, from[1], from[2]),
                                     std::less(), &Run::end);
      for (int y = 0; y < part.extent[1]; ++y) {
        const int64_t begin = math::flat_index(piece.box.extent, from[0] + z, from[1] + y, from[2]);
        const int64_t end = begin + part.extent[2];
        const int64_t row = math::flat_index(box.extent, to[0] + z, to[1] + y, to[2]);
        while (run != piece.runs.end() && run->end <= begin) ++run;
        for (auto next = run; next != piece.runs.end() && next->begin < end; ++next) {
          const int64_t first = std::max<int64_t>(begin, next->begin);
          append(in_block_, {next->first_value + first - next->begin, row + first - begin,
                             std::min<int64_t>(end, next->end) - first});
        }
      }
    }
  }

  void mark(std::vector<uint8_t>& mask) const {
    for (const Stretch& stretch : in_block_) std::fill_n(&mask[stretch.to], stretch.count, 1);
  }

  // Sets out[voxel * pitch] to convert(the voxel's value).
  template <class T, class Convert>
  void copy(const NarrowArray& values, const Convert& convert, T* out, int pitch) {
    if (pitch == 1) return convert_into(values, in_block_, convert, out);
    // Converting does not vectorise if its results lie apart, so they are spread out afterwards.
    if (voxels_.empty()) list_voxels();
    auto& converted = std::get<std::vector<T>>(converted_);
    converted.resize(voxels_.size());
    convert_into(values, in_order_, convert, converted.data());
    for (size_t i = 0; i < voxels_.size(); ++i) out[voxels_[i] * pitch] = converted[i];
  }

 private:
  struct Stretch {
    int64_t from;
    int64_t to;
    int64_t count;
  };

  static void append(std::vector<Stretch>& stretches, const Stretch& next) {
    Stretch* last = stretches.empty() ? nullptr : &stretches.back();
    if (last && last->from + last->count == next.from && last->to + last->count == next.to) {
      last->count += next.count;
    } else {
      stretches.push_back(next);
    }
  }

  template <class T, class Convert>
  static void convert_into(const NarrowArray& values, std::span<const Stretch> stretches, Convert convert,
                           T* out) {
    values.visit([&](const auto& form) {
      for (const Stretch stretch : stretches) {
#pragma omp simd
        for (int64_t i = 0; i < stretch.count; ++i) out[stretch.to + i] = convert(form[stretch.from + i]);
      }
    });
  }

  void list_voxels() {
    for (const Stretch& stretch : in_block_) {
      append(in_order_, {stretch.from, std::ssize(voxels_), stretch.count});
      voxels_.resize(voxels_.size() + stretch.count);
      std::iota(voxels_.end() - stretch.count, voxels_.end(), stretch.to);
    }
  }

  std::vector<Stretch> in_block_;
  std::vector<Stretch> in_order_;  // the same values, to be laid side by side
  std::vector<int64_t> voxels_;    // of the block, for each of those
  std::tuple<std::vector<float>, std::vector<double>> converted_;
};

HeldVolume::HeldVolume(const VolumeFile& file)
    : input_{input_levels_of(file)},
      target_{file.head() == Head::linear ? levels_of(file.targets())
                                          : std::vector<NarrowArray::Levels>(file.target_channels())},
      target_place_(file.target_place()) {}

HeldVolume::HeldVolume(const Block& whole)
    : input_{std::vector<NarrowArray::Levels>(whole.input.count)},
      target_{std::vector<NarrowArray::Levels>(whole.target.count)} {
  add({}, whole);
}

size_t HeldVolume::add(const Extent& origin, const Block& block) {
  Piece piece{.box = {origin, block.extent}, .labels = block.labels};
  if (block.mask.empty()) piece.runs.push_back({0, static_cast<int>(block.voxels()), 0});
  int values = 0;
  const auto exists = [](uint8_t flag) { return flag != 0; };
  for (auto at = block.mask.begin(); (at = std::find_if(at, block.mask.end(), exists)) != block.mask.end();) {
    const auto begin = static_cast<int>(at - block.mask.begin());
    at = std::find(at, block.mask.end(), 0);
    piece.runs.push_back({begin, static_cast<int>(at - block.mask.begin()), values});
    values += piece.runs.back().end - begin;
  }
  piece.runs.shrink_to_fit();
  size_t bytes = 0;
  if (!piece.runs.empty()) {
    constexpr size_t kAllocationBytes = 32;
    piece.input = narrowed(block.input, piece.runs, input_.levels);
    piece.target = narrowed(block.target, piece.runs, target_.levels);
    bytes = sizeof(Piece) + piece.runs.size() * sizeof(Run) + piece.labels.size() * sizeof(int64_t);
    for (const std::vector<NarrowArray>* arrays : {&piece.input, &piece.target}) {
      for (const NarrowArray& array : *arrays) bytes += sizeof(array) + kAllocationBytes + array.bytes();
    }
  }

  const std::scoped_lock lock(adding_);
  is_masked_ |= !block.mask.empty();
  input_.is_wide |= !block.input.unrounded.empty();
  target_.is_wide |= !block.target.unrounded.empty();
  for (const int64_t label : piece.labels) {
    const auto place = std::ranges::lower_bound(labels_, label);
    if (place == labels_.end() || *place != label) labels_.insert(place, label);
  }
  deepest_ = std::max(deepest_, block.extent[0]);
  if (!piece.runs.empty()) pieces_.emplace(origin[0], std::move(piece));
  bytes_ += bytes;
  return bytes;
}

std::vector<const HeldVolume::Piece*> HeldVolume::pieces_in(const Box& box) const {
  std::vector<const Piece*> found;
  const auto end = pieces_.lower_bound(box.origin[0] + box.extent[0]);
  for (auto at = pieces_.upper_bound(box.origin[0] - deepest_); at != end; ++at) {
    if (voxel_count(common_part(at->second.box, box).extent) > 0) found.push_back(&at->second);
  }
  return found;
}

Box HeldVolume::existing_part(const Box& box) const {
  Box existing;
  for (const Piece* piece : pieces_in(box)) existing = hull(existing, common_part(piece->box, box));
  return existing;
}

void HeldVolume::read(const Box& box, Parts parts, Block& block, Precision precision) const {
  fill(box, parts, block, {{}, {}, labels_, Precision::float32}, precision == Precision::full);
}

void HeldVolume::read(const Box& box, Parts parts, Block& block, const Preparation& preparation) const {
  fill(box, parts, block, preparation, /*with_unrounded=*/false);
}

void HeldVolume::fill(const Box& box, Parts parts, Block& block, const Preparation& preparation,
                      bool with_unrounded) const {
  block.extent = box.extent;
  block.labels.assign(preparation.classes.begin(), preparation.classes.end());
  block.input.reshape(block.voxels(), static_cast<int>(input_.levels.size()));
  block.target.reshape(block.voxels(), parts == Parts::input ? 0 : static_cast<int>(target_.levels.size()));
  if (with_unrounded && input_.is_wide) block.input.unrounded.resize(block.input.values.size());
  if (with_unrounded && target_.is_wide) block.target.unrounded.resize(block.target.values.size());
  resize_afresh(block.mask, is_masked_ ? block.voxels() : 0);

  const std::vector<const Piece*> pieces = pieces_in(box);
  std::vector<std::vector<float>> class_indices(pieces.size());
  for (size_t i = 0; i < pieces.size(); ++i) {
    for (const int64_t label : pieces[i]->labels)
      class_indices[i].push_back(static_cast<float>(class_index(label, block.labels, target_place_)));
  }

  const auto copy_scaled = [&](Overlap& overlap, std::span<const NarrowArray> arrays, const Scaling& scaling,
                               Channels& channels) {
    for (int c = 0; c < channels.count; ++c) {
      const ChannelScaling scale = scaling.of_channel(c);
      const auto scale_rounded = [scale](double value) { return scale(static_cast<float>(value)); };
      if (preparation.precision == Precision::full) {
        overlap.copy(arrays[c], scale, &channels.values[c], channels.pitch);
      } else {
        overlap.copy(arrays[c], scale_rounded, &channels.values[c], channels.pitch);
      }
      if (!channels.unrounded.empty())
        overlap.copy(arrays[c], std::identity(), &channels.unrounded[c], channels.pitch);
    }
  };

  // A band stays in a core's cache while one channel after another is written to it.
  const int band_voxels = std::clamp((1 << 15) / std::max(block.input.pitch, block.target.pitch), 64, 8192);
  const Partition bands{box.extent, contiguous_part(box.extent, band_voxels)};
  parallel_for(bands.count(), [&](int64_t index) {
    const Box band = bands.at(index);
    if (is_masked_) {
      const int64_t first = math::flat_index(box.extent, band.origin[0], band.origin[1], band.origin[2]);
      const int64_t count = voxel_count(band.extent);
      std::fill_n(&block.mask[first], count, 0);
      blank(block.input.values, block.input, first, count, 0);
      blank(block.input.unrounded, block.input, first, count, 0);
      blank(block.target.values, block.target, first, count, NAN);
      blank(block.target.unrounded, block.target, first, count, NAN);
    }
    Overlap overlap;
    // NOLINTNEXTLINE(modernize-loop-convert): `i` also indexes `class_indices`
    for (size_t i = 0; i < pieces.size(); ++i) {
      const Piece& piece = *pieces[i];
      const Box part = common_part(piece.box, moved(band, box.origin));
      if (voxel_count(part.extent) == 0) continue;
      overlap.find(piece, part, box);
      if (is_masked_) overlap.mark(block.mask);
      copy_scaled(overlap, piece.input, preparation.input, block.input);
      if (piece.labels.empty() || block.target.count == 0) {
        copy_scaled(overlap, piece.target, preparation.target, block.target);
        continue;
      }
      const auto renumber = [indices = class_indices[i].data()](double label) {
        return std::isnan(label) ? NAN : indices[static_cast<int>(label)];
      };
      overlap.copy(piece.target.front(), renumber, block.target.values.data(), 1);
    }
  });
}

}  // namespace ag

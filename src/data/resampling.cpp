#include "data/resampling.h"

#include "base/parallel.h"
#include "data/tiles.h"

namespace ag {
namespace {

// With no early exit, so that it vectorises.
bool has_nan(std::span<const float> values) {
  int found = 0;
#pragma omp simd reduction(| : found)
  for (size_t i = 0; i < values.size(); ++i) {  // NOLINT(modernize-loop-convert): OpenMP needs the index
    found |= std::isnan(values[i]) ? 1 : 0;
  }
  return found != 0;
}

// Returns 0 for each NaN and 1 for any other value, or nothing if there is no NaN.
std::vector<float> presence_of(std::span<const float> values) {
  std::vector<float> present(has_nan(values) ? values.size() : 0);
  for (size_t i = 0; i < present.size(); ++i) present[i] = std::isnan(values[i]) ? 0.0F : 1.0F;
  return present;
}

void zero_nans(std::span<float> values) {
  for (float& value : values) value = std::isnan(value) ? 0 : value;
}

void multiply_by(std::span<const float> factors, float* values) {
  for (size_t i = 0; i < factors.size(); ++i) values[i] *= factors[i];
}

void resample_input(const Resampler& resampler, const Box& box, const Block& source, Block& block) {
  Channels& input = block.input;
  input.reshape(block.voxels(), source.input.count);
  resampler.interpolate(source.input.at(0), input.pitch, box, input.at(0));
  block.mask.assign(source.mask.empty() ? 0 : block.voxels(), 1);
  if (std::ranges::find(source.mask, 0) == source.mask.end()) return;
  const std::vector<float> present(source.mask.begin(), source.mask.end());
  const std::vector<float> factors = resampler.factors_for_holes(present.data(), 1, box);
  for (int64_t v = 0; v < block.voxels(); ++v) {
    if (factors[v] == 1) continue;
    const bool exists = !std::isnan(factors[v]);
    block.mask[v] = exists ? 1 : 0;
    for (float& value : std::span(input.at(v), input.count)) value = exists ? value * factors[v] : 0;
  }
}

// The source's target is used up.
void resample_target(const Resampler& resampler, const Box& box, Head head, Block& source, Block& block) {
  Channels& target = block.target;
  target.reshape(block.voxels(), source.target.count);
  if (target.count == 0) return;
  if (head != Head::linear)
    return resampler.pick_labels(source.target.at(0), target.pitch, box, target.at(0));
  const std::vector<float> present = presence_of(source.target.values);
  if (!present.empty()) zero_nans(source.target.values);
  resampler.interpolate(source.target.at(0), target.pitch, box, target.at(0));
  if (!present.empty())
    multiply_by(resampler.factors_for_holes(present.data(), target.pitch, box), target.at(0));
}

void read_source(const Resampler& resampler, Block& source,
                 const std::function<void(const Box&, Block&)>& read) {
  const std::vector<Resampler::SourcePart> parts = resampler.source_parts();
  if (parts.size() == 1) return read(parts.front().box, source);
  source.extent = resampler.source_extent();
  source.mask.clear();
  Block end;
  for (const auto& [box, place] : parts) {
    read(box, end);
    source.paste(end, place, {});
  }
}

// The size of the pieces of a box whose sources are small enough.
Extent piece_size(const Resampling& resampling, const Extent& box) {
  const int64_t most_voxels = std::clamp<int64_t>(2 * voxel_count(box), 1 << 15, 1 << 22);
  for (Extent size = box;;) {
    const Extent source = resampling.inverse().size_of(size);
    if (voxel_count(source) <= most_voxels || voxel_count(size) == 1) return size;
    // Long rows are read and filtered fastest.
    const auto length = [&](int axis) { return size[axis] > 1 ? source[axis] / (axis == 2 ? 4.0 : 1.0) : 0; };
    int& longest = size[std::ranges::max(std::array{0, 1, 2}, {}, length)];
    longest -= longest / 2;
  }
}

}  // namespace

void read_resampled(const Resampling& resampling, Head head, const Box& box, Block& block,
                    const std::function<void(const Box&, Block&)>& read) {
  const Partition pieces{box.extent, piece_size(resampling, box.extent)};
  block.extent = box.extent;
  block.mask.clear();
  Block source;
  Block piece;
  for (int64_t i = 0; i < pieces.count(); ++i) {
    const Box part = moved(pieces.at(i), box.origin);
    const Resampler resampler(resampling, part, head != Head::linear);
    read_source(resampler, source, read);
    Block& result = pieces.count() == 1 ? block : piece;
    result.extent = part.extent;
    resample_input(resampler, part, source, result);
    resample_target(resampler, part, head, source, result);
    if (pieces.count() > 1) block.paste(piece, pieces.at(i).origin, {});
  }
}

// A source has twice the box's voxels. A mask takes an array of floats for the source and two for the box,
// and so do a target's holes in each channel.
size_t resampling_bytes(int inputs, int targets) {
  return sizeof(float) * (3 * pitch_of(inputs) + (targets > 0 ? 7 * pitch_of(targets) : 0) + 6);
}

std::vector<Box> OutputsOnFile::boxes_for(const Resampling& to_model, const Box& box) {
  if (!to_model.changes()) return {box};
  std::vector<Box> boxes;
  for (const Resampler::SourcePart& part : Resampler(to_model.inverse(), box).source_parts())
    boxes.push_back(part.box);
  return boxes;
}

OutputsOnFile::OutputsOnFile(const Resampling& to_model, const Box& box, int channels, const Compute& compute)
    : resampler_(to_model.inverse(), box), channels_(channels) {
  const std::vector<Resampler::SourcePart> parts = resampler_.source_parts();
  const Extent extent = resampler_.source_extent();
  const int64_t voxels = voxel_count(extent);
  planes_ = parts.size() == 1 ? compute(parts.front().box) : std::vector<float>(voxels * channels);
  for (size_t i = 0; parts.size() > 1 && i < parts.size(); ++i) {
    const std::vector<float> end = compute(parts[i].box);
    const Extent& size = parts[i].box.extent;
    for (int c = 0; c < channels; ++c)
      copy_box(&end[c * voxel_count(size)], size, {.extent = size}, &planes_[c * voxels], extent,
               parts[i].place, 1);
  }
  present_ = presence_of(std::span(planes_).first(voxels));
  if (!present_.empty()) zero_nans(planes_);
}

void OutputsOnFile::fill(const Box& part, std::span<float> planes) const {
  const std::vector<float> factors =
      present_.empty() ? std::vector<float>() : resampler_.factors_for_holes(present_.data(), 1, part);
  for (int c = 0; c < channels_; ++c) {
    float* plane = &planes[c * voxel_count(part.extent)];
    resampler_.interpolate(&planes_[c * voxel_count(resampler_.source_extent())], 1, part, plane);
    multiply_by(factors, plane);
  }
}

void OutputsOnFile::label(const Box& part, std::span<int16_t> labels) const {
  constexpr double kCachedValues = 1 << 18;
  const int length = std::min(part.extent[2], 1024);
  const double rows = std::max(kCachedValues / channels_ / length, 1.0);
  const int depth = std::min(static_cast<int>(std::sqrt(rows)), part.extent[0]);
  const Partition pieces{part.extent, {depth, static_cast<int>(rows) / depth, length}};
  parallel_for(pieces.count(), [&](int64_t index) {
    const Box piece = pieces.at(index);
    thread_local std::vector<float> planes;
    std::vector<int16_t> likeliest(voxel_count(piece.extent));
    planes.resize(channels_ * likeliest.size());
    fill(moved(piece, part.origin), planes);
    label_likeliest(planes, likeliest);
    copy_box(likeliest.data(), piece.extent, {.extent = piece.extent}, labels.data(), part.extent,
             piece.origin, 1);
  });
}

void label_likeliest(std::span<const float> planes, std::span<int16_t> labels) {
  constexpr int64_t kRun = 4096;
  const int64_t voxels = std::ssize(labels);
  parallel_for(ceil_div(voxels, kRun), [&](int64_t run) {
    const int64_t first = run * kRun;
    const int64_t count = std::min(kRun, voxels - first);
    std::array<float, kRun> highest{};
    std::array<int, kRun> likeliest{};
    std::copy_n(&planes[first], count, highest.begin());
    for (int c = 1; c * voxels < std::ssize(planes); ++c) {
      const float* plane = &planes[c * voxels + first];
#pragma omp simd
      for (int64_t v = 0; v < count; ++v) {
        const float value = plane[v];
        const float best = highest[v];
        likeliest[v] += (value > best ? 1 : 0) * (c - likeliest[v]);
        highest[v] = value > best ? value : best;
      }
    }
    std::copy_n(likeliest.begin(), count, &labels[first]);
  });
}

}  // namespace ag

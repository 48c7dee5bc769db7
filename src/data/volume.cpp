#include "data/volume.h"

#include <fmt/ranges.h>

#include "data/tiles.h"

namespace ag {
namespace {

storage::Shape as_shape(const Extent& extent) { return {extent.begin(), extent.end()}; }

Extent as_extent(const storage::Shape& shape) {
  return {static_cast<int>(shape[0]), static_cast<int>(shape[1]), static_cast<int>(shape[2])};
}

// All that reading needs, with the file open.
Volume opened(const Volume& volume) {
  Volume bare{.frame = volume.frame,
              .rollout = volume.rollout,
              .origin = volume.origin,
              .extent = volume.file_extent(),
              .held = volume.held};
  if (!bare.held) bare.open = [file = volume.open()] { return file; };
  return bare;
}

std::string name_within(const VolumeFile& file, const Frame& frame) {
  std::vector<std::string> parts;
  if (file.samples() > 0)
    parts.push_back("n=" +
                    (file.groups().empty() ? std::to_string(frame.sample) : file.groups()[frame.sample]));
  if (file.steps() > 0) parts.push_back(fmt::format("t={}", file.stored_step(frame.step)));
  return parts.empty() ? "" : fmt::format("[{}]", fmt::join(parts, ", "));
}

int64_t piece_voxels_of(const Volume& volume) {
  constexpr int64_t kPieceValues = 1 << 18;
  constexpr int64_t kLeastVoxels = 1 << 11;
  if (volume.held) return std::max(kPieceValues / volume.held->most_channels(), kLeastVoxels);
  return std::max<int64_t>(
      kPieceValues / std::max(volume.open()->input_channels(), volume.open()->target_channels()),
      kLeastVoxels);
}

Extent group_extent(const Volume& volume, int64_t piece_voxels) {
  if (volume.held) return contiguous_part(volume.extent, piece_voxels);
  const Extent whole = volume.open()->extent();
  Extent group = volume.open()->first_input().grain();
  for (int axis = 2; axis >= 0; --axis) {
    while (group[axis] < whole[axis] && voxel_count(clipped(group, whole)) * 2 <= piece_voxels)
      group[axis] *= 2;
  }
  return group;
}

}  // namespace

void Volume::read(const Box& box, Parts parts, Block& block, Precision precision) const {
  if (held) return held->read(moved(box, origin), parts, block, precision);
  read_block(*open(), frame, moved(box, origin), parts, block, precision, rollout);
}

Box Volume::existing_part(const Box& box) const {
  const Box in_file = moved(box, origin);
  return within(held ? held->existing_part(in_file) : part_within_mask(*open(), frame, in_file, rollout),
                {.origin = origin});
}

Box Volume::region(const AxisFlags& periodic) const {
  Box box = survey.existing;
  for (int axis = 0; axis < 3; ++axis) {
    if (!periodic[axis] && voxel_count(survey.existing.extent) > 0) continue;
    box.origin[axis] = 0;
    box.extent[axis] = extent[axis];
  }
  return box;
}

Grid Volume::grid_of(const Box& box, const AxisFlags& periodic) const {
  Grid grid{.extent = box.extent};
  for (int axis = 0; axis < 3; ++axis) {
    grid.periodic[axis] = periodic[axis] && !cut[axis] && box.extent[axis] == extent[axis];
  }
  return grid;
}

Grid Volume::file_grid(const AxisFlags& periodic) const {
  Grid grid = grid_of({.extent = extent}, periodic);
  grid.extent = file_extent();
  return grid;
}

Volume Volume::cropped(const Box& box) const {
  if (resampling) throw std::logic_error("a volume is cropped after it has been resampled");
  Volume part = *this;
  part.origin = moved(box, origin).origin;
  part.extent = box.extent;
  for (int axis = 0; axis < 3; ++axis) part.cut[axis] = cut[axis] || box.extent[axis] < extent[axis];
  return part;
}

Volume volume_of(const std::shared_ptr<const VolumeFile>& file, int frame, const DataConfig& data) {
  const std::string path = file->path().string();
  const std::optional<Spacing> stored_spacing = file->first_input().spacing();
  return {.file = path,
          .name = path + name_within(*file, file->frame_of(frame)),
          .target_place = file->target_place(),
          .frame = frame,
          .sample = file->frame_of(frame).sample,
          .extent = file->extent(),
          .stored_spacing = stored_spacing,
          .spacing = data.spacing ? data.spacing : stored_spacing,
          .directions = file->directions(),
          .open = [file] { return file; }};
}

std::vector<Extent> extents_of(std::span<const Volume> volumes) {
  std::vector<Extent> extents;
  extents.reserve(volumes.size());
  for (const Volume& volume : volumes) extents.push_back(volume.extent);
  return extents;
}

Pieces::Pieces(const Volume& volume, const Box& box, Precision precision)
    : volume_(opened(volume)),
      precision_(precision),
      piece_voxels_(piece_voxels_of(volume_)),
      groups_({as_shape(moved(box, volume.origin).origin), as_shape(box.extent)},
              as_shape(group_extent(volume_, piece_voxels_))) {}

std::vector<Box> Pieces::boxes_of(int64_t group) const {
  const storage::Region region = groups_.part(groups_.origin(group));
  const Box part = within({as_extent(region.start), as_extent(region.count)}, {.origin = volume_.origin});
  const Partition pieces{part.extent, patch_within({&part.extent, 1}, piece_voxels_)};
  std::vector<Box> boxes(pieces.count());
  for (int64_t i = 0; i < pieces.count(); ++i) boxes[i] = moved(pieces.at(i), part.origin);
  return boxes;
}

void Pieces::read(int64_t group, Parts parts, const std::function<void(const Box&, Block&)>& body) const {
  Block block;
  for (const Box& box : boxes_of(group)) {
    volume_.read(box, parts, block, precision_);
    body(box, block);
  }
}

void Pieces::read_existing(int64_t group, Parts parts, const PartBody& body) const {
  // The allocator would give this back to the system after each group, and have to touch new pages.
  thread_local std::vector<float> spare_values;
  Block block;
  block.input.values = std::move(spare_values);
  for (const Box& piece : boxes_of(group)) {
    Box part = volume_.existing_part(piece);
    if (voxel_count(part.extent) == 0) part = {piece.origin, {1, 1, 1}};
    volume_.read(part, parts, block, precision_);
    body(piece, part, block);
  }
  spare_values = std::move(block.input.values);
}

std::map<int64_t, double> label_counts(std::span<const Volume> volumes) {
  std::map<int64_t, double> counts;
  for (const Volume& volume : volumes) {
    for (const auto& [label, count] : volume.survey.label_counts) counts[label] += count;
  }
  return counts;
}

std::vector<Moments> true_values_of(std::span<const Volume> volumes) {
  std::vector<Moments> channels;
  for (const Volume& volume : volumes) add_each(channels, volume.survey.true_values());
  return channels;
}

}  // namespace ag

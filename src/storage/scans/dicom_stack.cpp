#include "storage/scans/dicom_stack.h"

#include "base/text.h"

namespace ag::storage::scans::dicom {
namespace {

// The frames at one position.
using Slice = std::vector<Frame>;

double pixel_size(const Frame& frame) { return std::min(frame.spacing[0], frame.spacing[1]); }

void require_alike(const std::vector<Frame>& frames, const Scan& scan) {
  const Frame& first = frames.front();
  const auto is_near = [](const Point& a, const Point& b) { return dot(a, b) > 1 - 2e-6; };  // 0.1 degrees
  for (const Frame& frame : frames) {
    const auto require = [&](bool holds, std::string_view what) {
      if (!holds)
        scan.fail("{} and {} are of one series, but differ in {}", first.name(), frame.name(), what);
    };
    require(frame.plane.has_value() == first.plane.has_value(), "whether they have a position");
    require(!frame.plane || (is_near(frame.plane->along_row, first.plane->along_row) &&
                             is_near(frame.plane->along_column, first.plane->along_column)),
            "their orientation");
    require(frame.format.rows == first.format.rows && frame.format.columns == first.format.columns,
            "their size");
    require(frame.format == first.format, "their kind of pixels");
    for (int i = 0; i < 2; ++i)
      require(std::abs(frame.spacing[i] - first.spacing[i]) <= 1e-3 * first.spacing[i],
              "their pixel spacing");
  }
}

// 0 if it is not stated.
double stated_slice_step(const Frame& frame) {
  const double between = std::abs(frame.file->number_or(Tag::spacing_between_slices, 0, frame.index));
  return between > 0 ? between : std::abs(frame.file->number_or(Tag::slice_thickness, 0, frame.index));
}

void add_plane(const Frame& frame, Scan& scan) {
  if (frame.format.samples > 1) scan.add_dimension('c', frame.format.samples);
  scan.add_dimension('x', frame.format.columns);
  scan.add_dimension('y', frame.format.rows);
  scan.steps = {frame.spacing[0], frame.spacing[1], stated_slice_step(frame)};
}

// Without positions, only the numbers of the files can order them.
void stack_by_number(std::vector<Frame>& frames, Scan& scan) {
  const auto number = [](const Frame& frame) { return frame.file->number_or(Tag::instance_number, 0); };
  std::ranges::stable_sort(frames, {}, number);
  for (size_t i = 1; i < frames.size(); ++i) {
    if (frames[i].file == frames[i - 1].file || number(frames[i]) == number(frames[i - 1]) + 1) continue;
    scan.fail("its slices have no positions, and the instance numbers of {} and {} do not follow one another",
              frames[i - 1].name(), frames[i].name());
  }
  const bool is_film = !frames.front().file->text(Tag::frame_time).empty();
  if (frames.size() > 1) scan.add_dimension(is_film ? 't' : 'z', std::ssize(frames));
}

// What tells the frames at one position apart: first their kind, such as an echo, and then their time.
using Kind = std::pair<std::vector<double>, std::string>;
std::pair<Kind, std::vector<double>> key_of(const Frame& frame) {
  const auto numbers = [&](std::initializer_list<Tag> tags) {
    std::vector<double> values;
    for (const Tag tag : tags) values.push_back(frame.file->number_or(tag, 0, frame.index));
    return values;
  };
  using enum Tag;
  return {{numbers({echo_number, echo_time, effective_echo_time, diffusion_b_value}),
           frame.file->text(image_type)},
          numbers({temporal_position, temporal_position_index, trigger_time, cardiac_trigger_delay,
                   frame_reference_time, acquisition_number})};
}

// Orders the frames of each slice alike. Returns whether they differ in nothing but their time.
bool order_volumes(std::vector<Slice>& slices, const Scan& scan) {
  const Slice& fullest = *std::ranges::max_element(slices, {}, &Slice::size);
  for (Slice& slice : slices) {
    std::ranges::stable_sort(slice, {}, key_of);
    if (const auto twin = std::ranges::adjacent_find(slice, {}, key_of); twin != slice.end()) {
      scan.fail("a slice is repeated: {} and {} have the same position, echo and time", twin->name(),
                (twin + 1)->name());
    }
  }
  const auto kind_of = [](const Frame& frame) { return key_of(frame).first; };
  for (const Slice& slice : slices) {
    if (slice.size() != fullest.size()) {
      scan.fail("slices are missing or repeated: the position of {} has {}, but that of {} has {}",
                fullest.back().name(), count_of(fullest.size(), "image"), slice.front().name(), slice.size());
    }
    if (slice.size() > 1 && !std::ranges::equal(slice, fullest, {}, kind_of, kind_of))
      scan.fail("the positions of {} and {} have different echoes or kinds of image", fullest.front().name(),
                slice.front().name());
  }
  return kind_of(fullest.front()) == kind_of(fullest.back());
}

[[noreturn]] void refuse_gaps(const std::vector<Slice>& slices, const Point& normal, const Scan& scan) {
  std::vector<double> gaps;
  for (size_t k = 1; k < slices.size(); ++k)
    gaps.push_back(dot(normal, difference(slices[k][0].plane->position, slices[k - 1][0].plane->position)));
  const double least = std::ranges::min(gaps);
  const size_t widest = std::ranges::max_element(gaps) - gaps.begin();
  const bool has_holes = gaps[widest] > 1.5 * least && std::ranges::all_of(gaps, [&](double gap) {
                           return std::abs(std::remainder(gap / least, 1)) < 0.1;
                         });
  scan.fail("{}: {} and {} are {:.4g} mm apart, and others {:.4g} mm",
            has_holes ? "slices are missing, or unevenly spaced" : "its slices are unevenly spaced",
            slices[widest][0].name(), slices[widest + 1][0].name(), gaps[widest], least);
}

// From one slice to the next. After a tilted gantry, that is not along the normal.
Point slice_step(const std::vector<Slice>& slices, const Point& normal, const Scan& scan) {
  const Frame& first = slices.front().front();
  if (slices.size() == 1) return scaled(normal, stated_slice_step(first));
  const auto from_first = [&](const Slice& slice) {
    return difference(slice[0].plane->position, first.plane->position);
  };
  const Point step = scaled(from_first(slices.back()), 1 / static_cast<double>(slices.size() - 1));
  // Positions are rounded, sometimes to a tenth of a mm.
  for (size_t k = 0; k < slices.size(); ++k) {
    const Point error = difference(from_first(slices[k]), scaled(step, static_cast<double>(k)));
    if (std::abs(dot(error, normal)) > 0.1 * dot(step, normal)) refuse_gaps(slices, normal, scan);
  }
  return step;
}

// Every echo and time counts, since they are paired voxel by voxel.
void require_in_line(const std::vector<Slice>& slices, const Point& step, const Scan& scan) {
  const Frame& first = slices.front().front();
  for (size_t k = 0; k < slices.size(); ++k) {
    for (const Frame& frame : slices[k]) {
      const Point error = difference(difference(frame.plane->position, first.plane->position),
                                     scaled(step, static_cast<double>(k)));
      const double aside =
          std::hypot(dot(error, first.plane->along_row), dot(error, first.plane->along_column));
      if (aside > 0.5 * pixel_size(first))
        scan.fail("its slices do not lie along one line: {} is {:.4g} mm aside", frame.name(), aside);
    }
  }
}

void stack_by_position(std::vector<Frame>& frames, Scan& scan) {
  if (pixel_size(frames[0]) == 0) scan.fail("{} has a position, but no PixelSpacing", frames[0].name());
  // In mm. The slices of a micro-CT may be closer than a hundredth.
  const double same_position = std::min(0.01, 0.1 * pixel_size(frames[0]));
  const Point normal = normalised(cross(frames[0].plane->along_row, frames[0].plane->along_column));
  const auto height = [&](const Frame& frame) { return dot(frame.plane->position, normal); };
  std::ranges::stable_sort(frames, {}, height);
  std::vector<Slice> slices;
  for (const Frame& frame : frames) {
    if (slices.empty() || height(frame) - height(slices.back().front()) > same_position)
      slices.emplace_back();
    slices.back().push_back(frame);
  }
  const bool differ_in_time = order_volumes(slices, scan);
  const size_t volumes = slices.front().size();
  for (size_t i = 0; i < frames.size(); ++i) frames[i] = slices[i % slices.size()][i / slices.size()];
  scan.add_dimension('z', std::ssize(slices));
  const bool has_colours = frames.front().format.samples > 1;
  scan.channels_may_be_time = volumes > 1 && differ_in_time && !has_colours;
  if (volumes > 1) scan.add_dimension(has_colours ? 't' : 'c', static_cast<int64_t>(volumes));

  const Frame& first = frames.front();
  const Point step = slice_step(slices, normal, scan);
  require_in_line(slices, step, scan);
  const Affine affine{.steps = {scaled(first.plane->along_row, first.spacing[0]),
                                scaled(first.plane->along_column, first.spacing[1]), step},
                      .origin = first.plane->position,
                      .is_anatomical = true};
  scan.set_affine(affine.with_xy_negated(), "its positions and its orientation");
}

}  // namespace

void stack_frames(std::vector<Frame>& frames, Scan& scan) {
  require_alike(frames, scan);
  add_plane(frames.front(), scan);
  frames.front().plane ? stack_by_position(frames, scan) : stack_by_number(frames, scan);
}

}  // namespace ag::storage::scans::dicom

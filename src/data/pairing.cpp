#include "data/pairing.h"

#include <fmt/ranges.h>

#include <cmath>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "data/regridded.h"
#include "storage/vectors.h"

namespace ag {
namespace {

using storage::Affine;
using storage::Point;

// In voxels. Two centres this near are the same one, and the first is all that rounding in a header explains.
constexpr double kHeaderRounding = 0.02;
constexpr double kSameCentre = 0.25;

// An array's spatial dimensions, in the order of its affine's indices.
struct Placement {
  int64_t length(int index) const { return index < std::ssize(lengths) ? lengths[index] : 1; }

  std::vector<size_t> dimensions;
  storage::Shape lengths;
  std::optional<Affine> affine;  // in micrometres
};

Placement stated_placement(const storage::ArraySource& array) {
  Placement placement;
  const std::vector<storage::AxisTags::Tag> tags = array.axis_tags().tags;
  for (size_t d = tags.size(); d-- > 0;) {
    if (const std::string name = lower_case(tags[d].name); name != "x" && name != "y" && name != "z")
      continue;
    placement.dimensions.push_back(d);
    placement.lengths.push_back(array.shape()[d]);
  }
  if (const std::optional<Affine> affine = array.affine()) placement.affine = affine->in_unit(1);
  return placement;
}

// All that a voxel size can say: that the axes run as they are named, from a corner that both arrays share.
Placement placement_by_spacing(const storage::ArraySource& array) {
  const std::vector<storage::AxisTags::Tag> tags = array.axis_tags().tags;
  Placement placement;
  Affine affine{.micrometres = 1, .is_default = true};
  for (int index = 0; index < 3; ++index) {
    const auto tag = std::ranges::find_if(tags, [&](const storage::AxisTags::Tag& own) {
      return lower_case(own.name) == std::string(1, "xyz"[index]);
    });
    if (tag == tags.end()) break;
    const size_t dimension = placement.dimensions.emplace_back(tag - tags.begin());
    if (placement.lengths.emplace_back(array.shape()[dimension]) == 1) continue;
    const double step = tag->step * (tag->unit.empty() ? 1 : micrometres_in(tag->unit));
    if (!(step > 0)) return {};
    affine.steps[index][index] = step;
    affine.origin[index] = step / 2;
  }
  if (!placement.dimensions.empty()) placement.affine = affine;
  return placement;
}

// The inverse of Affine::position, by Cramer's rule.
Point index_at(const Affine& affine, Point position) {
  for (int axis = 0; axis < 3; ++axis) position[axis] -= affine.origin[axis];
  Point index{};
  for (int i = 0; i < 3; ++i) {
    std::array<Point, 3> columns = affine.steps;
    columns[i] = position;
    index[i] = storage::determinant_of(columns) / storage::determinant_of(affine.steps);
  }
  return index;
}

// Where the image's voxels along one of its axes are among the array's.
struct AxisMatch {
  double end() const { return start + step * static_cast<double>(length - 1); }

  int source = -1;  // the array's index that it runs along
  int64_t length = 1;
  int64_t source_length = 1;
  double start = 0;
  double step = 1;
};

struct GridMatch {
  std::array<AxisMatch, 3> axes;
  double skew =
      0;  // how far, in the array's voxels, the image's far corner is from where the axes alone put it
};

GridMatch match_axes(const Placement& image, const Placement& array) {
  const Point origin = index_at(*array.affine, image.affine->origin);
  std::array<Point, 3> steps{};
  for (int i = 0; i < 3; ++i) {
    Point index{};
    index[i] = 1;
    steps[i] = index_at(*array.affine, image.affine->position(index));
    for (int j = 0; j < 3; ++j) steps[i][j] -= origin[j];
  }
  // Of the six orders, the one that leaves the least to skew. The first is the order as stored.
  GridMatch best{.skew = INFINITY};
  std::array order{0, 1, 2};
  do {
    GridMatch match;
    Point drift{};
    for (int i = 0; i < 3; ++i) {
      const int64_t length = image.length(i);
      match.axes[i] = {order[i], length, array.length(order[i]), origin[order[i]],
                       length > 1 ? steps[i][order[i]] : 1};
      for (int j = 0; j < 3; ++j)
        drift[j] += j == order[i] ? 0 : std::abs(steps[i][j]) * static_cast<double>(length - 1);
    }
    match.skew = std::ranges::max(drift);
    if (match.skew < best.skew - 1e-9) best = match;
  } while (std::ranges::next_permutation(order).found);
  return best;
}

// The match with whole starts and steps of one voxel, and the farthest that this moves any centre.
std::pair<GridMatch, double> on_whole_voxels(GridMatch match) {
  double farthest = 0;
  for (AxisMatch& axis : match.axes) {
    const AxisMatch exact = axis;
    axis.step = std::copysign(1.0, exact.step);
    axis.start = std::round(exact.start);
    farthest = std::max({farthest, std::abs(axis.start - exact.start), std::abs(axis.end() - exact.end())});
  }
  return {match, farthest + match.skew};
}

// By how many of the array's voxels the image sticks out at each end. Negative where the array does.
std::array<double, 2> overhang_of(const AxisMatch& axis) {
  const double half = std::abs(axis.step) / 2;
  return {-0.5 - (std::min(axis.start, axis.end()) - half),
          std::max(axis.start, axis.end()) + half - (static_cast<double>(axis.source_length) - 0.5)};
}

// A pyramid's levels differ by up to a coarse voxel, since their lengths are rounded.
bool fills_same_box(const AxisMatch& axis) {
  const double coarser = std::max(1.0, std::abs(axis.step));
  const bool is_resampled =
      std::abs(std::abs(axis.step) - 1) * static_cast<double>(axis.length) > kSameCentre &&
      axis.length != axis.source_length;
  return std::ranges::all_of(overhang_of(axis), [&](double overhang) {
    return std::abs(overhang) < (is_resampled ? coarser : kSameCentre);
  });
}

std::string describe_placement(const Placement& placement, bool is_stated) {
  const bool in_mm = placement.affine->is_anatomical;
  const Affine affine = placement.affine->in_unit(in_mm ? 1000 : 1);
  const std::string unit = in_mm ? "mm" : "um";
  std::vector<double> steps(placement.lengths.size());
  for (size_t i = 0; i < steps.size(); ++i) steps[i] = affine.step_length(static_cast<int>(i));
  std::string text =
      fmt::format("{} voxels of {:.6g} {}", fmt::join(placement.lengths, "x"), fmt::join(steps, " x "), unit);
  if (!is_stated) return text;
  std::vector<std::string> directions;
  for (int i = 0; i < 3; ++i) {
    Point direction = affine.steps[i];
    for (double& part : direction) part = std::round(1e4 * part / affine.step_length(i)) / 1e4 + 0.0;
    directions.push_back(fmt::format("({})", fmt::join(direction, ", ")));
  }
  return fmt::format("{}{}, from ({:.6g}) along {}{}", text,
                     in_mm ? ", " + storage::orientation_code(affine) : "", fmt::join(affine.origin, ", "),
                     fmt::join(directions, " "), in_mm ? " in RAS" : "");
}

class Pairer {
 public:
  Pairer(const storage::ArraySource& image, std::shared_ptr<const storage::ArraySource> array,
         const PairingRules& rules)
      : image_(image),
        array_(std::move(array)),
        rules_(rules),
        wanted_(stated_placement(image)),
        own_(stated_placement(*array_)),
        is_scan_(wanted_.affine && wanted_.affine->is_anatomical),
        are_stated_(wanted_.affine && own_.affine && is_scan_ == own_.affine->is_anatomical) {
    if (are_stated_) return;
    is_scan_ |= own_.affine && own_.affine->is_anatomical;
    wanted_ = placement_by_spacing(image);
    own_ = placement_by_spacing(*array_);
  }

  Pairing pair() const {
    // A 2-D mask serves every plane.
    if (!wanted_.affine || !own_.affine || (own_.lengths.size() < 3 && wanted_.length(2) > 1))
      return unchecked();
    const GridMatch exact = match_axes(wanted_, own_);
    if (!(exact.skew < kSameCentre)) return mismatched("their axes are not parallel");
    const auto [match, moved] = on_whole_voxels(exact);
    if (moved < kSameCentre) return on_same_centres(match, moved);
    if (!std::ranges::all_of(exact.axes, fills_same_box))
      return mismatched("their voxels lie in different places");
    if (!rules_.has_labels)
      return mismatched("their resolutions differ, and only labels and masks are resampled");
    if (may_be_bare() || (is_scan_ && !are_stated_)) return mismatched(kBare);
    return viewed(exact, Beyond::nearest,
                  "has another resolution, so its nearest voxel is taken for each of");
  }

 private:
  static constexpr const char* kBare =
      "the second has the header that a bare array is saved with, which may not be meant";

  // Such a header fits a mirrored or cropped image by chance, if that image too was once a bare array.
  bool may_be_bare() const { return own_.affine->is_default && !wanted_.affine->is_default; }

  Pairing on_same_centres(const GridMatch& match, double moved) const {
    bool is_as_stored = true;
    bool lacks_some = false;
    bool has_more = false;
    for (int i = 0; i < 3; ++i) {
      const AxisMatch& axis = match.axes[i];
      is_as_stored &= axis.source == i && axis.step > 0;
      for (const double overhang : overhang_of(axis)) {
        lacks_some |= overhang > 0;
        has_more |= overhang < 0;
      }
    }
    const bool is_cropped = lacks_some || has_more;
    if (is_as_stored && !is_cropped && has_same_names()) {
      if (moved < kHeaderRounding) return are_stated_ ? Pairing{array_} : unchecked();
      return {array_,
              fmt::format("warning: {} lies up to {:.2g} of a voxel from {}, and is paired with it as it is",
                          array_->place(), moved, image_.place())};
    }
    if (lacks_some && has_more) return mismatched("each covers a part that the other does not");
    if (is_cropped && !are_stated_) return mismatched("nothing says where one lies within the other");
    if ((may_be_bare() && (!is_as_stored || is_cropped)) || (is_cropped && own_.affine->is_default))
      return mismatched(kBare);
    if (!is_cropped)
      return viewed(match, Beyond::nearest, "has its axes in another order or direction, and is turned to");
    if (has_more) return viewed(match, Beyond::nearest, "is larger, and is cropped to");
    const storage::Packing packing = array_->packing();
    if (!rules_.is_zero_beyond || packing.offset != 0)
      return mismatched("the second covers only a part of the first, and nothing says what the rest holds");
    return viewed(match, Beyond::zero, "is cropped, and is taken to be 0 in the rest of");
  }

  // A format may call its fastest dimension anything.
  bool has_same_names() const {
    const auto wanted = image_.axis_tags().tags;
    const auto own = array_->axis_tags().tags;
    for (size_t i = 0; i < std::min(own_.dimensions.size(), wanted_.dimensions.size()); ++i) {
      if (lower_case(own[own_.dimensions[i]].name) != lower_case(wanted[wanted_.dimensions[i]].name))
        return false;
    }
    return true;
  }

  Pairing unchecked() const {
    if (!is_scan_) return {array_};
    if (!are_stated_ && !rules_.by_index) {
      refuse(
          "only one of {} and {} says how it lies in space, so one may be the other's mirror image. If their "
          "voxels belong together as they are stored, set data.pair_by_index = true",
          image_.place(), array_->place());
    }
    return {array_, fmt::format("warning: {} is paired with {} voxel by voxel, as they are stored; check the "
                                "overlay in a report",
                                array_->place(), image_.place())};
  }

  Pairing viewed(const GridMatch& match, Beyond beyond, std::string_view how) const {
    const auto wanted = image_.axis_tags().tags;
    std::vector<ViewedDimension> dimensions;
    for (const storage::AxisTags::Tag& tag : array_->axis_tags().tags)
      dimensions.push_back({dimensions.size(), array_->shape()[dimensions.size()], 0, 1, tag});
    for (size_t i = 0; i < own_.dimensions.size(); ++i) {
      const AxisMatch& axis = match.axes.at(i);
      if (axis.source >= std::ssize(own_.dimensions)) return mismatched("they lie in different planes");
      ViewedDimension& dimension = dimensions[own_.dimensions[i]];
      dimension = {own_.dimensions[axis.source], axis.length, axis.start, axis.step,
                   i < wanted_.dimensions.size() ? wanted[wanted_.dimensions[i]] : dimension.tag};
    }
    return {regridded(array_, dimensions, beyond, image_.affine()),
            fmt::format("matched in space: {} {} {}", array_->place(), how, image_.place())};
  }

  Pairing mismatched(std::string_view cause) const {
    const bool can_pair = wanted_.length(0) == own_.length(0) && wanted_.length(1) == own_.length(1) &&
                          wanted_.length(2) == own_.length(2);
    if (can_pair && rules_.by_index) {
      return {array_,
              fmt::format("warning: {} does not lie where {} does, but is paired with it voxel by voxel",
                          array_->place(), image_.place())};
    }
    refuse(
        "{0} and {1} cannot be matched in space, since {2}:\n    {0}: {3}\n    {1}: {4}\n  {5}",
        image_.place(), array_->place(), cause, describe_placement(wanted_, are_stated_),
        describe_placement(own_, are_stated_),
        can_pair
            ? "If their voxels belong together as they are stored, give the second the header of the first, "
              "or set data.pair_by_index = true. Otherwise resample it onto the first's grid"
            : "Correct the header that is wrong, or resample the second onto the first's grid");
  }

  const storage::ArraySource& image_;
  std::shared_ptr<const storage::ArraySource> array_;
  PairingRules rules_;
  Placement wanted_;
  Placement own_;
  bool is_scan_;     // whether either says how it lies in a body
  bool are_stated_;  // whether both have an affine, in the same frame. Otherwise their spacings are compared
};

}  // namespace

Pairing pair_with(const storage::ArraySource& image, std::shared_ptr<const storage::ArraySource> array,
                  const PairingRules& rules) {
  return Pairer(image, std::move(array), rules).pair();
}

std::vector<std::string> first_notes(std::vector<std::string> notes) {
  constexpr size_t kMostNotes = 6;
  if (notes.size() <= kMostNotes) return notes;
  std::stable_partition(notes.begin(), notes.end(),
                        [](const std::string& note) { return note.starts_with("warning"); });
  notes[kMostNotes - 1] =
      fmt::format("and {} more files do not simply lie on their input's grid", notes.size() - kMostNotes + 1);
  notes.resize(kMostNotes);
  return notes;
}

}  // namespace ag

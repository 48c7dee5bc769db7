#include "report/slices.h"

#include <fmt/ranges.h>

#include <iterator>

#include "base/text.h"
#include "data/tiles.h"
#include "kernels/math/crop.h"
#include "render/chart.h"
#include "render/panels.h"

namespace ag {
namespace {

constexpr std::string_view kAxisLetters = "zyx";
constexpr size_t kFocusSample = 64;  // of each label, so that rare ones count as much

int dimensions_of(const Extent& extent) { return 3 - static_cast<int>(std::ranges::count(extent, 1)); }

std::vector<Extent> sampled_positions(const Volume& volume, const Config& config) {
  std::vector<int64_t> indices;
  for (const auto& [label, sample] : volume.survey.labelled_voxels) {
    if (label == config.data.background_class()) continue;
    const std::vector<int64_t> voxels = sample.voxels();
    std::copy_n(voxels.begin(), std::min(voxels.size(), kFocusSample), std::back_inserter(indices));
  }
  if (indices.empty()) indices = volume.survey.counted_voxels.voxels();
  std::vector<Extent> positions;
  positions.reserve(indices.size());
  for (const int64_t index : indices)
    positions.push_back(Partition{volume.extent, {1, 1, 1}}.at(index).origin);
  return positions;
}

float input_of(const VoxelValues& voxel) { return static_cast<float>(voxel.input); }
float truth_of(const VoxelValues& voxel) { return static_cast<float>(voxel.truth); }
float prediction_of(const VoxelValues& voxel) { return static_cast<float>(voxel.predicted); }
float error_of(const VoxelValues& voxel) { return static_cast<float>(voxel.predicted - voxel.truth); }

// How a voxel's truth, prediction and error are drawn.
struct SliceStyle {
  Shading values;
  Shading errors;
  std::function<std::array<float, 3>(const VoxelValues&)> shades;
};

SliceStyle style_for_values(const Interval& values, double largest_error) {
  return {
      {Ramp::heat, values}, {Ramp::diverging, {-largest_error, largest_error}}, [](const VoxelValues& voxel) {
        return std::array{truth_of(voxel), prediction_of(voxel), error_of(voxel)};
      }};
}

constexpr Colour kBackgroundColour{38, 45, 58};

Shading outcome_shading(bool has_other_classes) {
  return Shading(std::array<Swatch, 4>{{{{238, 241, 244}, "right"},
                                        {{26, 79, 156}, "missed"},
                                        {{200, 40, 48}, "spurious"},
                                        {{232, 150, 20}, has_other_classes ? "other class" : ""}}});
}

// The background has shade 0.
double shade_of_object(int64_t id) {
  return static_cast<double>(1 + static_cast<uint64_t>(id) % (Shading::kShades - 1));
}

// 1 for a voxel of an object that is missed, 2 for a spurious one, and else 0.
float object_outcome_of(const VoxelValues& voxel) {
  if (std::isnan(error_of(voxel))) return NAN;
  return (voxel.truth == 0) == (voxel.predicted == 0) ? 0 : voxel.predicted == 0 ? 1 : 2;
}

SliceStyle style_for_objects() {
  std::vector<Swatch> objects{{kBackgroundColour, ""}};
  while (objects.size() < Shading::kShades) objects.push_back({distinct_colour(objects.size() - 1), ""});
  return {Shading(objects), outcome_shading(false), [](const VoxelValues& voxel) {
            return std::array{truth_of(voxel), prediction_of(voxel), object_outcome_of(voxel)};
          }};
}

// A class keeps its colour from one drawing to the next. The legend names those that occur.
SliceStyle style_for_classes(const DataConfig& data, const std::vector<float>& occurring) {
  const auto background = static_cast<float>(data.background_index());
  const auto shade = [background](float index) {
    if (index == background) return 0.0F;
    return 1 + std::fmod(index - (index > background ? 1.0F : 0.0F), Shading::kShades - 1.0F);
  };
  std::vector<Swatch> classes{{kBackgroundColour, ""}};
  while (classes.size() < std::min<size_t>(data.classes.size(), Shading::kShades)) {
    classes.push_back({distinct_colour(classes.size() - 1), ""});
  }
  std::vector<bool> occurs(data.classes.size());
  for (const float index : occurring) {
    if (!std::isnan(index)) occurs[static_cast<size_t>(index)] = true;
  }
  for (size_t c = 0; c < occurs.size(); ++c) {
    std::string& name = classes[static_cast<size_t>(shade(static_cast<float>(c)))].name;
    if (occurs[c]) name += (name.empty() ? "" : "/") + data.describe_class(data.classes[c]);
  }
  return {Shading(classes), outcome_shading(data.classes.size() > 2), [=](const VoxelValues& voxel) {
            const float outcome = std::isnan(error_of(voxel))      ? NAN
                                  : voxel.predicted == voxel.truth ? 0
                                  : voxel.predicted == background  ? 1
                                  : voxel.truth == background      ? 2
                                                                   : 3;
            return std::array{shade(truth_of(voxel)), shade(prediction_of(voxel)), outcome};
          }};
}

}  // namespace

std::string less_baseline(const std::string& heading, double baseline) {
  return baseline == 0 ? heading
                       : fmt::format("{} {} {:.15g}", heading, baseline > 0 ? "−" : "+", std::abs(baseline));
}

SurveyPlan with_focus(SurveyPlan plan) {
  plan.sampled_voxels = kFocusSample;
  plan.samples_labels = true;
  return plan;
}

// The mean of two objects lies between them, so this closes in on the voxels nearest to it, by halves.
Extent focus_of(const Volume& volume, const Config& config) {
  std::vector<Extent> positions = sampled_positions(volume, config);
  if (positions.empty()) return {volume.extent[0] / 2, volume.extent[1] / 2, volume.extent[2] / 2};
  while (positions.size() > 1) {
    std::array<double, 3> mean{};
    for (const Extent& position : positions) {
      for (int axis = 0; axis < 3; ++axis)
        mean[axis] += position[axis] / static_cast<double>(positions.size());
    }
    const auto distance = [&](const Extent& at) {
      return std::hypot(at[0] - mean[0], at[1] - mean[1], at[2] - mean[2]);
    };
    std::ranges::stable_sort(positions,
                             [&](const Extent& a, const Extent& b) { return distance(a) < distance(b); });
    positions.resize(positions.size() / 2);
  }
  return positions.front();
}

Box box_around(const Extent& voxel, const Extent& extent, const Extent& volume) {
  Box box{.extent = extent};
  for (int axis = 0; axis < 3; ++axis) {
    box.origin[axis] = std::clamp(voxel[axis] - extent[axis] / 2, 0, volume[axis] - extent[axis]);
  }
  return box;
}

Extent drawn_extent(const Extent& volume) {
  const int side = dimensions_of(volume) == 3 ? 256 : 512;
  return clipped({side, side, side}, volume);
}

int64_t index_in(const Box& box, const Extent& position) {
  return math::flat_index(box.extent, position[0] - box.origin[0], position[1] - box.origin[1],
                          position[2] - box.origin[2]);
}

Slices::Slices(const Model& model, const Volume& volume, const Box& box, const Extent& focus)
    : model_(model),
      spacing_(volume.spacing),
      input_units_(volume.scaling),
      origin_(volume.resampling ? Extent{} : volume.origin),
      is_resampled_(volume.resampling.has_value()),
      rises_(volume.directions.is_anatomical && model.seen_orientation() == kUsualOrientation &&
             dimensions_of(box.extent) > 1),
      box_(box),
      is_whole_(box.extent == volume.extent && volume.cut == AxisFlags{}) {
  const int dimensions = dimensions_of(box.extent);
  for (int normal = 0; normal < 3; ++normal) {
    if (dimensions < 3 && (box.extent[normal] > 1 || !cuts_.empty())) continue;
    Cut cut{box, normal, normal == 0 ? 1 : 0, normal == 2 ? 1 : 2, {}};
    cut.box.origin[normal] = focus[normal];
    cut.box.extent[normal] = 1;
    // A tall plane would be drawn small, but z stays upright, and so does a picture.
    const bool is_tall = !rises_ && length(cut.down) > 1.25 * length(cut.across);
    if (dimensions == 1 ? box.extent[cut.down] > 1 : dimensions == 3 && normal == 0 && is_tall) {
      std::swap(cut.down, cut.across);
    }
    cut.channels.assign(channels(), std::vector<VoxelValues>(voxel_count(cut.box.extent)));
    cuts_.push_back(std::move(cut));
  }
  if (draws_objects()) read_true_objects(volume);
}

VoxelValues& Slices::voxel_of(Cut& cut, int channel, const Extent& position) const {
  const Extent at = within({position}, cut.box).origin;
  const int row = rises_ ? cut.box.extent[cut.down] - 1 - at[cut.down] : at[cut.down];
  return cut.channels[channel][row * cut.box.extent[cut.across] + at[cut.across]];
}

void Slices::read_true_objects(const Volume& volume) {
  const Resampling to_file{volume.extent, volume.file_extent()};
  for (Cut& cut : cuts_) {
    Box source;
    for_each_position(cut.box, [&](const Extent& at) {
      source = hull(source, {to_file.voxel_at(at), {1, 1, 1}});
    });
    const TrueObjects truth = volume.true_objects(source);
    for_each_position(cut.box, [&](const Extent& at) {
      const int32_t number = truth.numbers[index_in(source, to_file.voxel_at(at))];
      if (number != kUnknown)
        voxel_of(cut, 0, at).truth = number == 0 ? 0 : shade_of_object(truth.ids[number - 1]);
    });
  }
}

double Slices::length(int axis) const { return spacing_.value_or(kUnitCubes)[axis] * box_.extent[axis]; }

bool Slices::crosses(const Box& part) const {
  return std::ranges::any_of(
      cuts_, [&](const Cut& cut) { return voxel_count(common_part(cut.box, part).extent) > 0; });
}

void Slices::fill(int channel, const Box& part, const std::function<VoxelValues(const Extent&)>& values_at) {
  const double input_baseline = input_units_.baseline(input_beside(channel));
  const double baseline = model_.normalization.predicted().baseline(channel);
  for (Cut& cut : cuts_) {
    for_each_position(common_part(cut.box, part), [&](const Extent& position) {
      const auto [input, truth, predicted] = values_at(position);
      VoxelValues& voxel = voxel_of(cut, channel, position);
      voxel = {input - input_baseline, draws_objects() ? voxel.truth : truth - baseline,
               predicted - baseline};
      if (draws_objects() && predicted > 0)
        voxel.predicted = shade_of_object(static_cast<int64_t>(predicted));
    });
  }
}

std::string Slices::describe() const {
  std::vector<std::string> ranges;
  for (int axis = 0; axis < 3; ++axis) {
    const int first = origin_[axis] + box_.origin[axis];
    if (first == 0 && box_.extent[axis] == 1) continue;
    ranges.push_back(fmt::format("{} {}:{}", kAxisLetters[axis], first, first + box_.extent[axis]));
  }
  std::string text = is_whole_ ? fmt::format("The whole volume, {}.", ag::describe(box_.extent))
                               : fmt::format("The box {}.", fmt::join(ranges, ", "));
  if (is_resampled_) text += " It is shown as the model sees it, resampled to model.spacing.";
  if (dimensions_of(box_.extent) > 1) {
    text += spacing_ ? fmt::format(" In true proportions, with voxels of {:.4g}{}.",
                                   fmt::join(*spacing_, " × "), model_.config->data.spacing ? "" : " µm")
                     : " The spacing is not known, so voxels are drawn as cubes.";
    if (draws_objects())
      text += " Colours tell objects apart, and are not matched between truth and prediction.";
    const std::vector<float> errors = all_values(0, error_of);
    if (std::ranges::any_of(errors, [](float error) { return std::isnan(error); })) {
      text += " Hatched voxels are outside the mask or have no value.";
    }
  }
  if (channels() < model_.target_channels()) {
    text += fmt::format(" The first {} of {} channels.", channels(), model_.target_channels());
  }
  return text;
}

std::string Slices::html() const {
  std::string html;
  for (int c = 0; c < channels(); ++c) html += dimensions_of(box_.extent) > 1 ? planes(c) : profile(c);
  return html;
}

std::vector<float> Slices::all_values(int channel, float (*pick)(const VoxelValues&)) const {
  std::vector<float> values;
  for (const Cut& cut : cuts_)
    std::ranges::transform(cut.channels[channel], std::back_inserter(values), pick);
  return values;
}

std::string Slices::planes(int channel) const {
  constexpr double kOutliers = 0.005;
  const SliceStyle style = [&] {
    if (draws_objects()) return style_for_objects();
    if (model_.config->head() == Head::sigmoid) return style_for_values({0, 1}, 1);
    std::vector<float> values = all_values(channel, truth_of);
    std::ranges::copy(all_values(channel, prediction_of), std::back_inserter(values));
    if (model_.config->head() == Head::softmax) return style_for_classes(model_.config->data, values);
    const Interval errors = interval_of(all_values(channel, error_of), kOutliers);
    return style_for_values(interval_of(std::move(values), kOutliers), std::max(-errors.low, errors.high));
  }();
  const auto [input, truth, prediction, error] = headings(channel);
  const std::array<ImageColumn, 4> columns{
      {{input, {Ramp::grey, interval_of(all_values(channel, input_of), kOutliers)}},
       {truth, style.values},
       {prediction, style.values},
       {error, style.errors}}};

  std::vector<ImageRow> rows;
  for (const Cut& cut : cuts_) {
    ImageRow& row = rows.emplace_back(ImageRow{
        .name = fmt::format("{} = {}", kAxisLetters[cut.normal],
                            origin_[cut.normal] + cut.box.origin[cut.normal]),
        .remark =
            fmt::format("{} {}, {} across\n{} × {} voxels", kAxisLetters[cut.down], rises_ ? "up" : "down",
                        kAxisLetters[cut.across], cut.box.extent[cut.down], cut.box.extent[cut.across]),
        .width = cut.box.extent[cut.across],
        .aspect = length(cut.across) / length(cut.down)});
    row.images.resize(columns.size());
    for (const VoxelValues& voxel : cut.channels[channel]) {
      row.images[0].push_back(input_of(voxel));
      const std::array shades = style.shades(voxel);
      for (size_t i = 0; i < shades.size(); ++i) row.images[1 + i].push_back(shades[i]);
    }
  }
  return image_grid(columns, rows);
}

std::string Slices::profile(int channel) const {
  const Cut& cut = cuts_.front();
  const bool has_classes = model_.config->head() == Head::softmax;
  const auto as_label = [&](double value) {
    return has_classes && !draws_objects() && !std::isnan(value)
               ? static_cast<double>(model_.config->data.classes[static_cast<size_t>(value)])
               : value;
  };
  const auto [input, truth, prediction, error] = headings(channel);
  Curve inputs;
  std::array targets{Curve(truth), Curve(prediction)};
  Curve errors;
  double position = origin_[cut.across] + cut.box.origin[cut.across];
  for (const VoxelValues& voxel : cut.channels[channel]) {
    inputs.add(position, voxel.input);
    targets[0].add(position, as_label(voxel.truth));
    targets[1].add(position, as_label(voxel.predicted));
    const float wrong = draws_objects() ? object_outcome_of(voxel) : error_of(voxel);
    errors.add(position++, has_classes ? std::min(std::abs(wrong), 1.0F) : wrong);
  }
  const std::string axis(1, kAxisLetters[cut.across]);
  return html_row(line_chart({input, axis}, {&inputs, 1}) +
                  line_chart({truth + " and " + prediction, axis}, targets) +
                  line_chart({has_classes ? "1 where wrong" : error, axis}, {&errors, 1}));
}

std::array<std::string, 4> Slices::headings(int channel) const {
  const Head head = model_.config->head();
  const auto numbered = [](const char* name, int index, int count) {
    return count > 1 ? fmt::format("{}, channel {}", name, index) : name;
  };
  const double baseline = model_.normalization.predicted().baseline(channel);
  const DataConfig& data = model_.config->data;
  const int input = input_beside(channel);
  const bool is_named = head == Head::sigmoid && data.class_names.contains(channel);
  return {less_baseline(input < std::ssize(data.channel_names) ? "input, " + data.channel_names[input]
                                                               : numbered("input", input, model_.inputs),
                        input_units_.baseline(input)),
          less_baseline(is_named ? "truth, " + data.class_name(channel)
                                 : numbered("truth", channel, model_.target_channels()),
                        baseline),
          head == Head::sigmoid ? "probability" : less_baseline("prediction", baseline),
          head == Head::softmax ? "error" : "error (predicted − true)"};
}

}  // namespace ag

#include "predict/measurement_rows.h"

#include <fmt/compile.h>
#include <fmt/ranges.h>

#include "data/anatomy.h"
#include "metrics/length_unit.h"
#include "render/table.h"
#include "storage/vectors.h"

namespace ag {
namespace {

using storage::Point;

constexpr double kMillimetre = 1e3;  // in micrometres
constexpr double kMetre = 1e6;

// With its indices along the volume's axes, in millimetres if its file has those or longer units, and else in
// micrometres.
std::optional<storage::Affine> affine_of(const Field& input) {
  const auto affine = affine_along(input.dataset(), input.axes().letters,
                                   std::string{input.own_axis(0), input.own_axis(1), input.own_axis(2)});
  if (!affine) return {};
  return affine->in_unit(affine->micrometres >= kMillimetre ? kMillimetre : 1);
}

struct VoxelSize {
  double amount;
  std::string unit;
};

// A picture's voxels have an area, since nothing says how thick they are. A scan says so of a single slice
// too.
VoxelSize voxel_size_of(const Volume& volume, const Model& model,
                        const std::optional<storage::Affine>& affine) {
  constexpr double kMillilitre = 1e3;  // in cubic millimetres
  const LengthUnit unit = length_unit_of(volume, model.config->data);
  if (unit == LengthUnit::voxels) return {1, "voxels"};
  // A tilted scan's voxels are sheared, and so smaller than the product of their sides.
  if (unit == LengthUnit::micrometres && affine && affine->is_anatomical &&
      affine->micrometres == kMillimetre)
    return {std::abs(storage::determinant_of(affine->steps)) / kMillilitre, "mL"};
  double amount = 1;
  int power = 0;
  for (int axis = 0; axis < 3; ++axis) {
    if (volume.extent[axis] == 1 && volume.voxels() > 1) continue;
    amount *= (*volume.spacing)[axis];
    ++power;
  }
  if (unit == LengthUnit::spacing) return {amount, fmt::format("{}^{}", unit_name(unit), power)};
  // By the training data's voxels where it can, so that all files get one unit.
  const double side = std::ranges::min(model.file_spacing.value_or(*volume.spacing));
  const auto in = [&](double length, std::string_view name) {
    return VoxelSize{amount / std::pow(length, power),
                     fmt::format("{}{}", name, power > 1 ? std::to_string(power) : "")};
  };
  if (side < kMillimetre / 10) return in(1, "um");
  if (side >= kMetre / 10) return in(kMetre, "m");
  return power == 3 ? VoxelSize{in(kMillimetre, "mm").amount / kMillilitre, "mL"} : in(kMillimetre, "mm");
}

class RowWriter {
 public:
  RowWriter(const Volume& volume, const Model& model, std::ostream& stream)
      : stream_(stream),
        grid_(volume.file_grid(model.config->model.periodic())),
        affine_(affine_of(volume.open()->first_input())),
        size_(voxel_size_of(volume, model, affine_)) {
    const auto file = volume.open();
    start_ = fmt::format("{},{}", as_csv_text(volume.file.string()),
                         file->has_frames() ? std::to_string(file->stored_frame(volume.frame)) : "");
    for (int axis = 0; axis < 3; ++axis)
      volume_axes_[std::string_view("zyx").find(file->first_input().own_axis(axis))] = axis;
  }

  void write(int64_t label, const std::string& name, const Component& sums) {
    row_.clear();
    fmt::format_to(fmt::appender(row_), FMT_COMPILE("{},{},{},{},{:.9g},{}"), start_, label,
                   as_csv_text(name), sums.voxels, static_cast<double>(sums.voxels) * size_.amount,
                   size_.unit);
    constexpr std::array kNowhere{Point{NAN, NAN, NAN}, Point{NAN, NAN, NAN}, Point{NAN, NAN, NAN}};
    const Places indices = sums.voxels > 0 ? indices_of(sums) : kNowhere;
    for (const Point& point : indices) {
      for (const int axis : volume_axes_) add(point[axis]);
    }
    for (const Point& point : affine_&& sums.voxels > 0 ? in_world(indices) : kNowhere) {
      for (const double coordinate : point) add(coordinate);
    }
    fmt::format_to(fmt::appender(row_), FMT_COMPILE(",{},{}\n"),
                   !affine_                              ? ""
                   : affine_->micrometres == kMillimetre ? "mm"
                                                         : "um",
                   affine_ && affine_->is_anatomical ? "RAS" : "");
    stream_.write(row_.data(), static_cast<std::streamsize>(row_.size()));
  }

 private:
  using Places = std::array<Point, 3>;  // a centroid, and the low and the high corner of a box

  void add(double number) {
    row_.push_back(',');
    if (std::isnan(number)) return;
    if (number == std::trunc(number) && std::abs(number) < 1e9) {
      fmt::format_to(fmt::appender(row_), FMT_COMPILE("{}"), static_cast<int64_t>(number));
    } else {
      fmt::format_to(fmt::appender(row_), FMT_COMPILE("{:.9g}"), number);
    }
  }

  Places indices_of(const Component& sums) const {
    Places places{sums.centroid()};
    for (int axis = 0; axis < 3; ++axis) {
      places[1][axis] = sums.box.origin[axis];
      places[2][axis] = sums.box.origin[axis] + sums.box.extent[axis] - 1;
      // The mean position of something that wraps around may lie far from all of it.
      if (grid_.periodic[axis] && grid_.extent[axis] > 1 && sums.box.extent[axis] == grid_.extent[axis])
        places[0][axis] = NAN;
    }
    return places;
  }

  // The box becomes the least one along the world's axes that holds it.
  Places in_world(const Places& indices) const {
    Places places{affine_->position(indices[0]), affine_->origin, affine_->origin};
    for (int axis = 0; axis < 3; ++axis) {
      for (int k = 0; k < 3; ++k) {
        const double step = affine_->steps[axis][k];
        places[1][k] += step * indices[step > 0 ? 1 : 2][axis];
        places[2][k] += step * indices[step > 0 ? 2 : 1][axis];
      }
    }
    return places;
  }

  std::ostream& stream_;
  Grid grid_;
  std::optional<storage::Affine> affine_;
  VoxelSize size_;
  std::string start_;                 // of every row
  std::array<int, 3> volume_axes_{};  // that the file's own z, y and x lie along
  fmt::memory_buffer row_;
};

}  // namespace

std::string measurement_header() {
  return "file,t,label,name,voxels,volume,volume_unit,"
         "centroid_z,centroid_y,centroid_x,min_z,min_y,min_x,max_z,max_y,max_x,"
         "world_centroid_x,world_centroid_y,world_centroid_z,world_min_x,world_min_y,world_min_z,"
         "world_max_x,world_max_y,world_max_z,world_unit,world_axes\n";
}

void write_measurement_rows(const LabelSums& sums, const Volume& volume, const Model& model,
                            std::ostream& stream) {
  const DataConfig& data = model.config->data;
  RowWriter rows(volume, model, stream);
  if (data.finds_objects()) {
    for (int64_t number = 1; number < sums.end(); ++number) rows.write(number, "", sums.of(number));
    return;
  }
  const bool is_exclusive = model.config->head() == Head::softmax;
  for (int index = 0; index < model.outputs; ++index) {
    if (is_exclusive && index == data.background_index()) continue;
    const int64_t label = is_exclusive ? data.classes[index] : index;
    rows.write(label, data.class_name(label), sums.of(index));
  }
}

}  // namespace ag

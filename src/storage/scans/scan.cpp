#include "storage/scans/scan.h"

#include "base/units.h"
#include "storage/one_image.h"

namespace ag::storage::scans {
namespace {

bool is_spatial(char axis) { return axis != 'c' && axis != 't'; }

class ScanSource final : public ArraySource {
 public:
  explicit ScanSource(Scan scan) : scan_(std::move(scan)), place_(scan_.path.string()) {}

  const Scan& scan() const { return scan_; }

  const std::string& place() const override { return place_; }
  const Shape& shape() const override { return scan_.shape; }
  std::optional<NumberType> number_type() const override { return scan_.type; }
  std::string describe_storage() const override { return scan_.storage; }
  std::optional<Affine> affine() const override { return scan_.affine; }

  bool is_same_as(const ArraySource& other) const override {
    std::error_code ignored;
    return scan_of(&other) && std::filesystem::equivalent(scan_.path, scan_of(&other)->path, ignored);
  }

  Packing packing() const override {
    return {.number = scan_.type.number, .scale = scan_.scale, .offset = scan_.offset};
  }

  std::unique_ptr<const BlockSource> open_blocks(BlockCache& cache) const override {
    return scan_.open_blocks(scan_, cache);
  }

  AxisTags axis_tags() const override {
    AxisTags tags{.origin = "its header", .channels_may_be_time = scan_.channels_may_be_time};
    const double micrometres = scan_.affine ? scan_.affine->micrometres : scan_.micrometres;
    const std::string unit = unit_name(micrometres);
    auto index = static_cast<int>(std::ranges::count_if(scan_.axes, is_spatial));
    for (const char axis : scan_.axes) {
      AxisTags::Tag& tag = tags.tags.emplace_back(AxisTags::Tag{.name = {axis}});
      if (!is_spatial(axis)) continue;
      --index;
      const double step = scan_.affine ? scan_.affine->step_length(index) : scan_.steps[index];
      tag.step = unit.empty() ? step * micrometres : step;
      tag.unit = unit;
    }
    return tags;
  }

 private:
  Scan scan_;
  std::string place_;
};

}  // namespace

void Scan::add_dimension(char axis, int64_t length) {
  axes.insert(axes.begin(), axis);
  shape.insert(shape.begin(), length);
}

void Scan::set_affine(Affine stated, std::string_view origin) {
  const size_t slices = axes.find_first_of("zyx");
  const bool is_one_slice = std::ranges::count_if(axes, is_spatial) < 3 || shape[slices] == 1;
  if (is_one_slice && stated.step_length(2) == 0) {
    stated.steps[2] = scaled(normalised(cross(stated.steps[0], stated.steps[1])),
                             std::max(stated.step_length(0), stated.step_length(1)));
  }
  if (!stated.is_sound())
    fail("by {}, its voxels have no volume, or a position that is not a number", origin);
  affine = stated;
}

std::unique_ptr<const Container> container_of(Scan scan) {
  const auto source = std::make_shared<const ScanSource>(std::move(scan));
  return std::make_unique<OneImageContainer>(source->scan().path, source, source->scan().remarks);
}

const Scan* scan_of(const ArraySource* source) {
  const auto* own = dynamic_cast<const ScanSource*>(source);
  return own ? &own->scan() : nullptr;
}

std::string unit_name(double micrometres) {
  for (const char* name : {"m", "cm", "mm", "um", "nm", "angstrom"}) {
    if (micrometres_in(name) == micrometres) return name;
  }
  return {};
}

bool is_unplaced(const Affine& affine) {
  for (int index = 0; index < 3; ++index) {
    if (affine.steps[index][index] < (1 - 1e-9) * affine.step_length(index)) return false;
  }
  return affine.origin == Point{};
}

// Adding 0 leaves no negative zero, which a header of text would show.
Point scaled(const Point& point, double factor) {
  return {point[0] * factor + 0.0, point[1] * factor + 0.0, point[2] * factor + 0.0};
}

Point difference(const Point& a, const Point& b) { return {a[0] - b[0], a[1] - b[1], a[2] - b[2]}; }

Point normalised(const Point& point) {
  const double length = std::hypot(point[0], point[1], point[2]);
  return {point[0] / length, point[1] / length, point[2] / length};
}

}  // namespace ag::storage::scans

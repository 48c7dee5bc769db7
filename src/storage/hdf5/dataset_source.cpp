#include "storage/hdf5/dataset_source.h"

#include "storage/cf_coordinates.h"
#include "storage/hdf5/axistags.h"
#include "storage/hdf5/dataset_blocks.h"
#include "storage/hdf5/dataset_packing.h"
#include "storage/hdf5/netcdf.h"

namespace ag::storage::hdf5 {
namespace {

// Whether a dimension scale holds the positions along a dimension of that length.
bool gives_positions(const Dataset& scale, int64_t length) {
  if (!scale.holds_coordinates()) return false;
  const int64_t written = scale.shape()[0];
  // On an unlimited dimension, a NetCDF coordinate may have been written for fewer steps than the variable.
  const bool is_unfinished = written < length && length <= kLongestCoordinate && is_netcdf_variable(scale);
  return written > 0 && (written == length || is_unfinished);
}

class DatasetSource final : public ArraySource {
 public:
  explicit DatasetSource(Dataset dataset) : dataset_(std::move(dataset)) {}

  const std::string& place() const override { return dataset_.place(); }
  const Shape& shape() const override { return dataset_.shape(); }
  const Shape& stored_shape() const override { return dataset_.stored_shape(); }
  std::optional<NumberType> number_type() const override { return dataset_.number_type(); }
  Packing packing() const override { return packing_of(dataset_); }
  std::string describe_type() const override { return dataset_.describe_type(); }
  std::string describe_storage() const override { return dataset_.describe_storage(); }
  AxisTags axis_tags() const override { return read_axistags(dataset_); }
  std::vector<double> voxel_size() const override { return dataset_.attribute(kSpacingAttribute); }

  bool is_same_as(const ArraySource& other) const override {
    const auto* source = dynamic_cast<const DatasetSource*>(&other);
    return source && source->dataset_.is(dataset_);
  }

  std::unique_ptr<const BlockSource> open_blocks(BlockCache& cache) const override {
    return blocks_of(dataset_, cache);
  }

  Dimension dimension(size_t index) const override {
    const std::optional<Dataset> scale = dataset_.scale(index);
    if (!scale) return {.label = dataset_.label(index)};
    return {.label = dataset_.label(index),
            .scale = source_of(*scale),
            .scale_name = scale->name(),
            .has_positions = gives_positions(*scale, shape()[index])};
  }

  std::string objection_to_default_order() const override {
    if (dataset_.text_attribute("MATLAB_class").empty()) return {};
    return R"(MATLAB stores axes in reverse: its (x, y, z, c) is "czyx", and (c, x, y, z) "zyxc")";
  }

  std::string text_attribute(const std::string& name) const override { return dataset_.text_attribute(name); }
  std::vector<double> numeric_attribute(const std::string& name) const override {
    return dataset_.attribute(name);
  }

 private:
  Dataset dataset_;
};

}  // namespace

std::shared_ptr<const ArraySource> source_of(Dataset dataset) {
  return std::make_shared<DatasetSource>(std::move(dataset));
}

}  // namespace ag::storage::hdf5

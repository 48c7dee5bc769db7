#pragma once

#include "storage/array_source.h"
#include "storage/tiff/series.h"

namespace ag::storage::tiff {

class SeriesSource final : public ArraySource {
 public:
  // Refuses a series that cannot be read.
  SeriesSource(std::string place, std::shared_ptr<const Series> series);

  const Series& series() const { return *series_; }

  const std::string& place() const override { return place_; }
  bool is_same_as(const ArraySource& other) const override { return place_ == other.place(); }
  const Shape& shape() const override { return shape_; }
  std::optional<NumberType> number_type() const override { return series_->page().type; }
  std::unique_ptr<const BlockSource> open_blocks(BlockCache& cache) const override;
  std::string describe_storage() const override;
  AxisTags axis_tags() const override;
  std::vector<double> voxel_size() const override;
  std::string objection_to_default_order() const override;

 private:
  std::string place_;
  std::shared_ptr<const Series> series_;
  Shape shape_;
};

}  // namespace ag::storage::tiff

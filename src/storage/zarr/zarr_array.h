#pragma once

#include "storage/cf_packing.h"
#include "storage/zarr/ome.h"

namespace ag::storage::zarr {

inline constexpr const char* kGroupFormat = "Zarr";
inline constexpr const char* kImageFormat = "OME-Zarr";

// Empty unless the attribute is a number or a list of them.
NumericAttribute numbers_in(const Json& attribute);

// An array of a store, with what xarray's or OME's conventions say of it.
class ZarrArray final : public ArraySource {
 public:
  ZarrArray(std::shared_ptr<const Store> store, const Node& node, std::string place);

  const Node& node() const { return node_; }
  const ArrayLayout& layout() const { return layout_; }
  const std::optional<OmeLevel>& ome() const { return ome_; }

  // Whether it holds the positions along the dimension of its own name.
  bool is_coordinate() const;

  // The group that it is in, or null.
  const Node* group() const;

  // The array of that name in its group, or else in the nearest group above, as xarray's trees inherit
  // coordinates. Null if there is none.
  std::shared_ptr<const ZarrArray> relative(const std::string& name) const;

  const std::string& place() const override { return place_; }
  bool is_same_as(const ArraySource& other) const override;
  const Shape& shape() const override { return layout_.shape; }
  std::optional<NumberType> number_type() const override;
  Packing packing() const override;
  std::unique_ptr<const BlockSource> open_blocks(BlockCache& cache) const override;
  std::string describe_type() const override { return layout_.type.name; }
  std::string describe_storage() const override;
  AxisTags axis_tags() const override { return ome_ ? ome_->axis_tags() : AxisTags(); }
  Dimension dimension(size_t index) const override;
  std::optional<Affine> affine() const override { return ome_ ? ome_->affine() : std::nullopt; }
  std::string predicted_as() const override { return ome_ ? kImageFormat : kGroupFormat; }
  std::vector<double> voxel_size() const override;
  std::string text_attribute(const std::string& name) const override;
  std::vector<double> numeric_attribute(const std::string& name) const override;

 private:
  std::shared_ptr<const Store> store_;
  const Node& node_;
  std::string place_;
  FileStamp folder_stamp_;
  ArrayLayout layout_;
  std::optional<OmeLevel> ome_;
};

}  // namespace ag::storage::zarr

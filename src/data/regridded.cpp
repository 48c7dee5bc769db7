#include "data/regridded.h"

#include <cmath>
#include <cstring>

namespace ag {
namespace {

using storage::Region;
using storage::Shape;

// The byte offsets of some indices along a dimension, in the array's block and in the view's part.
using OffsetPairs = std::vector<std::pair<int64_t, int64_t>>;

template <size_t Bytes>
void copy_at_offsets(std::span<const OffsetPairs> offsets, const std::byte* from, std::byte* to) {
  if (offsets.size() == 1) {
    for (const auto& [source, target] : offsets.front()) std::memcpy(to + target, from + source, Bytes);
    return;
  }
  for (const auto& [source, target] : offsets.front())
    copy_at_offsets<Bytes>(offsets.subspan(1), from + source, to + target);
}

class RegriddedBlocks final : public storage::BlockSource {
 public:
  RegriddedBlocks(std::unique_ptr<const BlockSource> blocks, const storage::ArraySource& array,
                  std::vector<ViewedDimension> dimensions, Beyond beyond)
      : BlockSource(viewed_block(blocks->block(), dimensions)),
        blocks_(std::move(blocks)),
        shape_(array.shape()),
        type_(array.number_type().value()),
        dimensions_(std::move(dimensions)),
        beyond_(beyond) {}

  storage::StridedValues values_of(const Region& part) const override {
    const auto values =
        std::make_shared<std::vector<std::byte>>(storage::value_count(part.count) * type_.bytes());
    const Shape strides = storage::dense_strides(part.count, static_cast<int64_t>(type_.bytes()));
    if (const std::optional<Region> shown = shown_by(part)) {
      const storage::BlockRange range(*shown, blocks_->block());
      for (int64_t i = 0; i < range.size(); ++i)
        copy_piece(range.part(range.origin(i)), part, strides, values->data());
    }
    return {{values, values->data()}, strides};
  }

  std::vector<storage::FileStamp> stamps() const override { return blocks_->stamps(); }

  bool is_decoded_whole() const override { return blocks_->is_decoded_whole(); }

  void require_unchanged(const Region& region) const override {
    if (const std::optional<Region> shown = shown_by(region)) blocks_->require_unchanged(*shown);
  }

 private:
  static Shape viewed_block(const Shape& block, std::span<const ViewedDimension> dimensions) {
    Shape viewed;
    for (const ViewedDimension& dimension : dimensions)
      viewed.push_back(std::min(block[dimension.source], dimension.length));
    return viewed;
  }

  // A voxel's centre that lies on a face of the array's voxels goes to the later one, despite any rounding.
  int64_t source_index(const ViewedDimension& dimension, int64_t index) const {
    constexpr double kOverHalf = 0.501;
    const auto nearest = static_cast<int64_t>(
        std::floor(dimension.start + static_cast<double>(index) * dimension.step + kOverHalf));
    return beyond_ == Beyond::zero ? nearest : std::clamp<int64_t>(nearest, 0, shape_[dimension.source] - 1);
  }

  // The box of the array that a box of the view shows, if there is any.
  std::optional<Region> shown_by(const Region& viewed) const {
    Region shown{Shape(shape_.size()), Shape(shape_.size())};
    for (size_t d = 0; d < dimensions_.size(); ++d) {
      const ViewedDimension& dimension = dimensions_[d];
      const int64_t first = source_index(dimension, viewed.start[d]);
      const int64_t last = source_index(dimension, viewed.start[d] + viewed.count[d] - 1);
      const int64_t low = std::max<int64_t>(std::min(first, last), 0);
      const int64_t end = std::min(std::max(first, last) + 1, shape_[dimension.source]);
      if (low >= end) return {};
      shown.start[dimension.source] = low;
      shown.count[dimension.source] = end - low;
    }
    return shown;
  }

  // `piece` lies within one block of the array.
  void copy_piece(const Region& piece, const Region& part, const Shape& strides, std::byte* out) const {
    const storage::StridedValues values = blocks_->values_of(piece);
    std::vector<OffsetPairs> offsets(dimensions_.size());
    for (size_t d = 0; d < dimensions_.size(); ++d) {
      const size_t source = dimensions_[d].source;
      for (int64_t i = 0; i < part.count[d]; ++i) {
        const int64_t within = source_index(dimensions_[d], part.start[d] + i) - piece.start[source];
        if (within >= 0 && within < piece.count[source])
          offsets[d].emplace_back(within * values.strides[source], i * strides[d]);
      }
    }
    storage::with_type(type_.number, [&]<class Stored>(Stored /*kind*/) {
      for (int half = 0; half < type_.parts; ++half) {
        copy_at_offsets<sizeof(Stored)>(offsets, values.first.get() + half * sizeof(Stored),
                                        out + half * sizeof(Stored));
      }
    });
  }

  std::unique_ptr<const BlockSource> blocks_;
  Shape shape_;
  storage::NumberType type_;
  std::vector<ViewedDimension> dimensions_;
  Beyond beyond_;
};

class RegriddedSource final : public storage::ArraySource {
 public:
  RegriddedSource(std::shared_ptr<const ArraySource> array, std::vector<ViewedDimension> dimensions,
                  Beyond beyond, std::optional<storage::Affine> affine)
      : array_(std::move(array)), dimensions_(std::move(dimensions)), beyond_(beyond), affine_(affine) {
    for (const ViewedDimension& dimension : dimensions_) shape_.push_back(dimension.length);
  }

  const std::string& place() const override { return array_->place(); }
  const Shape& shape() const override { return shape_; }
  std::optional<storage::NumberType> number_type() const override { return array_->number_type(); }
  storage::Packing packing() const override { return array_->packing(); }
  std::string describe_storage() const override { return array_->describe_storage(); }
  std::optional<storage::Affine> affine() const override { return affine_; }
  std::string text_attribute(const std::string& name) const override { return array_->text_attribute(name); }

  std::unique_ptr<const storage::BlockSource> open_blocks(storage::BlockCache& cache) const override {
    return std::make_unique<RegriddedBlocks>(array_->open_blocks(cache), *array_, dimensions_, beyond_);
  }

  storage::AxisTags axis_tags() const override {
    storage::AxisTags stated = array_->axis_tags();
    std::ranges::transform(dimensions_, stated.tags.begin(), &ViewedDimension::tag);
    return stated;
  }

 private:
  std::shared_ptr<const ArraySource> array_;
  std::vector<ViewedDimension> dimensions_;
  Beyond beyond_;
  std::optional<storage::Affine> affine_;
  Shape shape_;
};

}  // namespace

std::shared_ptr<const storage::ArraySource> regridded(std::shared_ptr<const storage::ArraySource> array,
                                                      std::vector<ViewedDimension> dimensions, Beyond beyond,
                                                      std::optional<storage::Affine> affine) {
  return std::make_shared<RegriddedSource>(std::move(array), std::move(dimensions), beyond, affine);
}

}  // namespace ag

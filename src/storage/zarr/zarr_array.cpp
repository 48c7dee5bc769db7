#include "storage/zarr/zarr_array.h"

#include "storage/cf_coordinates.h"
#include "storage/cf_packing.h"
#include "storage/zarr/chunk_blocks.h"

namespace ag::storage::zarr {
namespace {

// In version 3, xarray writes the _FillValue of floats as the bytes of a double, in Base64.
std::optional<double> double_in_base64(const std::string& text) {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  constexpr size_t kLetters = 11;
  if (text.size() != kLetters + 1 || text.find_first_not_of(kDigits) != kLetters) return {};
  std::array<uint8_t, sizeof(double)> bytes{};
  for (size_t bit = 0; bit < 8 * bytes.size(); ++bit)
    bytes.at(bit / 8) |= (kDigits.find(text[bit / 6]) >> (5 - bit % 6) & 1U) << (7 - bit % 8);
  return std::bit_cast<double>(bytes);
}

class ArrayAttributes final : public CfVariable {
 public:
  explicit ArrayAttributes(const ZarrArray& array) : array_(array) {}

  Number number() const override { return array_.number_type().value().number; }
  bool has(const std::string& name) const override { return !attribute(name).is_null(); }
  std::string text(const std::string& name) const override { return array_.text_attribute(name); }
  bool is_netcdf() const override { return !array_.ome() && !array_.layout().dimensions.empty(); }

  NumericAttribute numbers(const std::string& name) const override {
    NumericAttribute numbers = numbers_in(attribute(name));
    if (name != "_FillValue") return numbers;
    if (const std::optional<double> value = double_in_base64(text(name))) numbers.values.push_back(*value);
    if (const std::optional<long double> fill = masking_fill(); fill && *fill != 0)
      numbers.values.push_back(*fill);
    return numbers;
  }

  // Zero is also what zarr-python records when it is given no fill value.
  std::optional<long double> default_fill() const override {
    const bool may_be_missing = !array_.is_coordinate() && !array_.layout().type.is_bool;
    return may_be_missing && masking_fill() == 0 ? masking_fill() : std::nullopt;
  }

 private:
  const Json& attribute(const std::string& name) const { return member(array_.node().attributes, name); }

  // In version 2, xarray keeps _FillValue as the array's fill value. Anywhere else that is an ordinary
  // number, even in an OME image that has xarray's names of dimensions.
  std::optional<long double> masking_fill() const {
    return array_.node().version == 2 && is_netcdf() ? as_number(array_.layout().fill) : std::nullopt;
  }

  const ZarrArray& array_;
};

}  // namespace

NumericAttribute numbers_in(const Json& attribute) {
  NumericAttribute numbers{.is_integer = true};
  if (attribute.is_object()) return {};
  for (const Json& value : attribute) {
    const std::optional<long double> number = as_number(value);
    if (!number) return {};
    numbers.values.push_back(*number);
    numbers.is_integer &= value.is_number_integer();
  }
  return numbers.values.empty() ? NumericAttribute() : numbers;
}

ZarrArray::ZarrArray(std::shared_ptr<const Store> store, const Node& node, std::string place)
    : store_(std::move(store)),
      node_(node),
      place_(std::move(place)),
      folder_stamp_(node.folder),
      layout_(at_place(place_, [&] { return ArrayLayout(node); })),
      ome_(at_place(place_, [&] { return ome_level_of(*store_, node, layout_); })) {}

bool ZarrArray::is_coordinate() const {
  return layout_.dimensions.size() == 1 && layout_.dimensions.front() == node_.folder.filename().string();
}

const Node* ZarrArray::group() const { return store_->find(node_.folder.parent_path()); }

std::shared_ptr<const ZarrArray> ZarrArray::relative(const std::string& name) const {
  if (name.empty() || name.starts_with('.') || name.find('/') != std::string::npos) return nullptr;
  for (fs::path folder = node_.folder.parent_path(); folder.has_relative_path() && store_->find(folder);
       folder = folder.parent_path()) {
    if (const Node* found = store_->find_intact(folder / name); found && found->is_array)
      return std::make_shared<ZarrArray>(store_, *found, fmt::format("{}, coordinate {}", place_, name));
  }
  return nullptr;
}

bool ZarrArray::is_same_as(const ArraySource& other) const {
  const auto* array = dynamic_cast<const ZarrArray*>(&other);
  std::error_code ignored;
  return array && fs::equivalent(array->node_.folder, node_.folder, ignored);
}

// The codecs leave the values in this machine's byte order.
std::optional<NumberType> ZarrArray::number_type() const {
  std::optional<NumberType> type = layout_.type.number;
  if (type) type->swapped = false;
  return type;
}

Packing ZarrArray::packing() const { return cf_packing(ArrayAttributes(*this)); }

std::unique_ptr<const BlockSource> ZarrArray::open_blocks(BlockCache& cache) const {
  std::vector<FileStamp> stamps = node_.stamps;
  if (ome_) stamps.insert(stamps.end(), ome_->stamps.begin(), ome_->stamps.end());
  stamps.push_back(folder_stamp_);
  return chunk_blocks(place_, node_.folder, layout_, std::move(stamps), cache);
}

std::string ZarrArray::describe_storage() const {
  return at_place(place_, [&] { return describe_chunks(node_.folder, layout_); });
}

Dimension ZarrArray::dimension(size_t index) const {
  if (ome_) return {.label = ome_->axes[index].name};
  if (layout_.dimensions.empty()) return {};
  const std::string& name = layout_.dimensions[index];
  const std::shared_ptr<const ZarrArray> scale = relative(name);
  if (!scale || !scale->is_coordinate()) return {.label = name};
  const int64_t length = scale->shape().front();
  if (length != shape()[index]) {
    refuse("{}: its dimension {} is {} long, but the coordinate of that name has {} values", place_, name,
           shape()[index], length);
  }
  const std::optional<NumberType> type = scale->number_type();
  // The name is not given as a label too, which would outrank the coordinate's attributes.
  return {.scale = scale,
          .scale_name = name,
          .has_positions = type && type->parts == 1 && length > 0 && length <= kLongestCoordinate};
}

std::vector<double> ZarrArray::voxel_size() const {
  return ome_ ? std::vector<double>() : numeric_attribute(kSpacingAttribute);
}

std::string ZarrArray::text_attribute(const std::string& name) const {
  if (name == "units" && !layout_.type.time_units.empty()) return layout_.type.time_units;
  return as_text(member(node_.attributes, name));
}

std::vector<double> ZarrArray::numeric_attribute(const std::string& name) const {
  return numbers_in(member(node_.attributes, name)).as_doubles();
}

}  // namespace ag::storage::zarr

#include "storage/memory_container.h"

#include "base/error.h"
#include "base/text.h"

namespace ag::storage {
namespace {

std::string without_leading_slash(const std::string& name) {
  return name.substr(name.starts_with('/') ? 1 : 0);
}

// Whether the processor can load the numbers as they are.
bool is_native(const MemoryArray& array) {
  const auto is_aligned = [&](auto bytes) {
    return static_cast<size_t>(bytes) % size_of(array.type.number) == 0;
  };
  return !array.type.swapped && is_aligned(reinterpret_cast<uintptr_t>(array.first)) &&
         std::ranges::all_of(array.strides, is_aligned);
}

// The blocks are those of a contiguous file, so that a survey adds its sums in the same order for both.
class MemoryBlocks final : public BlockSource {
 public:
  explicit MemoryBlocks(const MemoryArray& array)
      : BlockSource(block_for(array.shape, {}, array.type.bytes())),
        array_(array),
        is_native_(is_native(array)) {}

  StridedValues values_of(const Region& part) const override {
    const std::byte* first =
        static_cast<const std::byte*>(array_.first) +
        std::inner_product(part.start.begin(), part.start.end(), array_.strides.begin(), int64_t{0});
    if (is_native_) return {{array_.owner, first}, array_.strides};
    const size_t value_bytes = array_.type.bytes();
    const auto copy = std::make_shared<std::vector<std::byte>>(value_count(part.count) * value_bytes);
    gather(first, array_.strides, part.count, value_bytes, copy->data());
    if (array_.type.swapped) swap_bytes(*copy, array_.type.number);
    return {{copy, copy->data()}, dense_strides(part.count, static_cast<int64_t>(value_bytes))};
  }

  std::vector<FileStamp> stamps() const override { return {}; }
  void require_unchanged(const Region& /*region*/) const override {}

 private:
  MemoryArray array_;
  bool is_native_;
};

class MemorySource final : public ArraySource {
 public:
  MemorySource(std::string place, MemoryArray array) : place_(std::move(place)), array_(std::move(array)) {}

  const std::string& place() const override { return place_; }
  const Shape& shape() const override { return array_.shape; }
  std::optional<NumberType> number_type() const override { return array_.type; }
  std::string describe_storage() const override { return "in memory"; }

  bool is_same_as(const ArraySource& other) const override {
    const auto view = [](const MemoryArray& array) {
      return std::tie(array.first, array.type.number, array.shape, array.strides);
    };
    const auto* memory = dynamic_cast<const MemorySource*>(&other);
    return memory && view(memory->array_) == view(array_);
  }

  std::unique_ptr<const BlockSource> open_blocks(BlockCache& /*cache*/) const override {
    return std::make_unique<MemoryBlocks>(array_);
  }

  AxisTags axis_tags() const override {
    AxisTags axes{.origin = "the letters given with it"};
    for (const char letter : array_.axes) axes.tags.push_back({.name = {letter}});
    return axes;
  }

  std::vector<double> voxel_size() const override {
    return array_.spacing ? std::vector(array_.spacing->begin(), array_.spacing->end())
                          : std::vector<double>();
  }

 private:
  std::string place_;
  MemoryArray array_;
};

}  // namespace

void MemoryContainer::add(const std::string& name, MemoryArray array) {
  const std::string place = fmt::format("{}:/{}", path_.string(), without_leading_slash(name));
  const size_t rank = array.shape.size();
  if (has(name)) refuse("{}: it is given twice", place);
  // In floating point, since the count of such an array would overflow.
  double values = 1;
  for (const int64_t length : array.shape)
    values *= length < 0 ? INFINITY : static_cast<double>(std::max<int64_t>(length, 1));
  if (values > 0x1p58) refuse("{}: it is {}, which no array can be", place, describe(array.shape));
  if (array.strides.empty())
    array.strides = dense_strides(array.shape, static_cast<int64_t>(array.type.bytes()));
  if (array.strides.size() != rank)
    refuse("{}: it is {}, but has {}", place, describe(array.shape),
           count_of(array.strides.size(), "stride"));
  if (!array.axes.empty() &&
      (array.axes.size() != rank || array.axes.find_first_not_of("tczyx") != std::string::npos)) {
    refuse("{}: it is {}, so its axes must be {} of t, c, z, y and x, and not \"{}\"", place,
           describe(array.shape), rank, array.axes);
  }
  const auto is_size = [](double size) { return size > 0 && std::isfinite(size); };
  if (array.spacing && !std::ranges::all_of(*array.spacing, is_size))
    refuse("{}: its spacing must be three positive numbers", place);
  if (!array.first && value_count(array.shape) > 0) refuse("{}: the pointer to its values is null", place);
  arrays_.emplace(without_leading_slash(name), std::make_shared<MemorySource>(place, std::move(array)));
}

std::vector<std::string> MemoryContainer::names() const {
  std::vector<std::string> all;
  all.reserve(arrays_.size());
  for (const auto& [name, array] : arrays_) all.push_back(name);
  return all;
}

bool MemoryContainer::has(const std::string& name) const {
  return arrays_.contains(without_leading_slash(name));
}

std::shared_ptr<const ArraySource> MemoryContainer::open(const std::string& name,
                                                         const std::string& key) const {
  if (has(name)) return arrays_.at(without_leading_slash(name));
  refuse("{}: there is no array \"{}\"{}; it has {}", path_.string(), name,
         key.empty() ? "" : " (" + key + ")", arrays_.empty() ? "none" : list_some(names()));
}

}  // namespace ag::storage

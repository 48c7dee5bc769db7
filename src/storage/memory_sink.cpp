#include "storage/memory_sink.h"

#include <cstring>

namespace ag::storage {
namespace {

class MemorySink final : public ArraySink {
 public:
  MemorySink(NamedArrays& result, SpareArrays& memory) : result_(result), memory_(memory) {}

  void add_chunked(const std::string& name, const ChunkedLayout& layout,
                   const ArrayMeaning& meaning) override {
    if (layout.compression.level != 0) throw std::logic_error("an array in memory takes no compression");
    chunked_.emplace_back(layout, allocate(name, layout.shape, layout.number, meaning.axes));
  }

  void write_chunk(size_t array, const Shape& origin, Bytes encoded) override {
    const auto& [layout, values] = chunked_.at(array);
    const auto value_bytes = static_cast<int64_t>(size_of(layout.number));
    const Shape strides = dense_strides(layout.shape, value_bytes);
    Shape counts = layout.chunk;
    for (size_t d = 0; d < counts.size(); ++d) counts[d] = std::min(counts[d], layout.shape[d] - origin[d]);
    copy_strided(encoded.data(), dense_strides(layout.chunk, value_bytes),
                 values + std::inner_product(origin.begin(), origin.end(), strides.begin(), int64_t{0}),
                 strides, counts, layout.number);
  }

  std::byte* values_in_memory(size_t array) override { return chunked_.at(array).second; }

  void add_whole(const std::string& name, const Shape& shape, Number number, const void* values) override {
    std::memcpy(allocate(name, shape, number, ""), values, value_count(shape) * size_of(number));
  }

  void set_attribute(const std::string& /*name*/, const std::string& /*text*/) override {}
  void set_attribute(const std::string& /*name*/, int64_t /*number*/) override {}
  void commit() override { result_ = std::move(arrays_); }

 private:
  std::byte* allocate(const std::string& name, const Shape& shape, Number number, const std::string& axes) {
    const std::shared_ptr<std::byte> values = memory_.take(value_count(shape) * size_of(number));
    arrays_[name] = {values, kNumberNames.at(static_cast<size_t>(number)), shape, axes};
    return values.get();
  }

  NamedArrays& result_;
  SpareArrays& memory_;
  NamedArrays arrays_;
  std::vector<std::pair<ChunkedLayout, std::byte*>> chunked_;
};

}  // namespace

std::unique_ptr<ArraySink> create_memory_sink(NamedArrays& result, SpareArrays& memory) {
  return std::make_unique<MemorySink>(result, memory);
}

}  // namespace ag::storage

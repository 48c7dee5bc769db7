#include <unistd.h>

#include <cstring>

#include "base/error.h"
#include "base/pack.h"
#include "data/formats.h"
#include "data/volume.h"
#include "storage/memory_container.h"
#include "support.h"

namespace ag::test {
namespace {

using storage::Number;

// Two channels, and several blocks to each even in int8.
constexpr Extent kStoredExtent{7, 130, 150};
const storage::Shape kInputShape{2, 7, 130, 150};
const storage::Shape kLabelShape{7, 130, 150};

// Every number type holds it exactly.
int input_at(int64_t index) { return static_cast<int>((index * 37 + index / 1000) % 101); }

std::vector<std::byte> dense_input(Number number) {
  std::vector<std::byte> bytes(storage::value_count(kInputShape) * storage::size_of(number));
  storage::with_type(number, [&]<class T>(T /*kind*/) {
    for (size_t i = 0; i < bytes.size() / sizeof(T); ++i) {
      const T value(static_cast<float>(input_at(static_cast<int64_t>(i))));
      std::memcpy(&bytes[i * sizeof(T)], &value, sizeof(T));
    }
  });
  return bytes;
}

struct MemoryLayout {
  const char* name;
  std::array<int, 4> order;  // of the dimensions, from the slowest
  bool mirrors_y = false;
  int gap = 0;  // in bytes, before each value
  bool swapped = false;
};

// A copy of the dense values in that layout, which the array owns.
storage::MemoryArray laid_out(const std::vector<std::byte>& dense, Number number,
                              const MemoryLayout& layout) {
  const auto size = static_cast<int64_t>(storage::size_of(number));
  storage::Shape strides(4);
  int64_t bytes = size + layout.gap;
  for (int i = 3; i >= 0; --i) {
    strides[layout.order[i]] = bytes;
    bytes *= kInputShape[layout.order[i]];
  }
  const auto buffer = std::make_shared<std::vector<std::byte>>(bytes, std::byte{0xFF});
  std::byte* first = buffer->data() + layout.gap + (layout.mirrors_y ? (kInputShape[2] - 1) * strides[2] : 0);
  if (layout.mirrors_y) strides[2] = -strides[2];
  for (int64_t i = 0; i < storage::value_count(kInputShape); ++i) {
    std::byte* value = first;
    for (int64_t d = 3, rest = i; d >= 0; rest /= kInputShape[d--])
      value += rest % kInputShape[d] * strides[d];
    std::memcpy(value, &dense[i * size], size);
    if (layout.swapped) std::reverse(value, value + size);
  }
  return {.first = first,
          .type = {.number = number, .swapped = layout.swapped},
          .shape = kInputShape,
          .strides = strides,
          .owner = buffer};
}

// All that training learns of a volume: its survey, and a box that crosses blocks.
struct WhatIsRead {
  explicit WhatIsRead(const std::shared_ptr<const VolumeFile>& file) {
    const Volume volume = volume_of(file, 0, file->data());
    survey = pack(survey_of(volume, {.with_target = true, .sampled_voxels = 50, .samples_labels = true}));
    volume.read(kBox, Parts::target, block, Precision::full);
  }

  bool operator==(const WhatIsRead& other) const {
    return survey == other.survey && block.input.values == other.block.input.values &&
           block.input.unrounded == other.block.input.unrounded && block.labels == other.block.labels &&
           block.target.values == other.block.target.values;
  }

  static constexpr Box kBox{{1, 100, 3}, {6, 29, 11}};
  std::string survey;
  Block block;
};

TEST_CASE("arrays in memory read as the same values in a file do, in every number type and layout") {
  const std::filesystem::path path =
      std::filesystem::temp_directory_path() / fmt::format("anisogrid_storage_{}.h5", getpid());
  std::vector<uint8_t> labels(storage::value_count(kLabelShape));
  for (size_t v = 0; v < labels.size(); ++v) labels[v] = static_cast<uint8_t>(v / 7 % 3);
  const Config config;
  for (size_t kind = 0; kind < storage::kNumberNames.size(); ++kind) {
    const auto number = static_cast<Number>(kind);
    INFO(std::string(storage::kNumberNames[kind]));
    const std::vector<std::byte> dense = dense_input(number);
    const std::unique_ptr<storage::ArraySink> sink = create_sink(path, {});
    sink->add_whole("raw", kInputShape, number, dense.data());
    sink->add_whole("label", kLabelShape, Number::uint8, labels.data());
    sink->commit();
    storage::BlockCache cache(1 << 20);
    const Reading reading{config, cache, true};
    const WhatIsRead from_file(std::make_shared<const VolumeFile>(path, reading));
    std::filesystem::remove(path);
    const auto [z, y, x] = WhatIsRead::kBox.origin;
    CHECK(from_file.block.input.value(0, 1) ==
          input_at(((kStoredExtent[0] + z) * kStoredExtent[1] + y) * kStoredExtent[2] + x));

    for (const MemoryLayout& layout : {MemoryLayout{"dense", {0, 1, 2, 3}},
                                       {"Fortran order", {3, 2, 1, 0}},
                                       {"channels last, mirrored, with gaps", {1, 2, 3, 0}, true, 8},
                                       {"unaligned", {0, 1, 2, 3}, false, 1},
                                       {"byte-swapped and mirrored", {0, 1, 2, 3}, true, 0, true}}) {
      INFO(std::string(layout.name));
      storage::MemoryContainer arrays("volume");
      arrays.add("raw", laid_out(dense, number, layout));
      arrays.add("label", {.first = labels.data(), .type = {Number::uint8}, .shape = kLabelShape});
      CHECK((WhatIsRead(std::make_shared<const VolumeFile>(arrays, reading)) == from_file));
    }
  }
}

TEST_CASE("an array in memory is read where it lies, with its own axes and spacing") {
  // Two complex numbers along x, repeated along y by a stride of zero.
  const std::array<float, 4> values{1, 2, 3, 4};
  storage::MemoryContainer arrays("volume");
  arrays.add("field", {.first = values.data(),
                       .type = {.number = Number::float32, .parts = 2},
                       .shape = {2, 3},
                       .strides = {8, 0},
                       .axes = "xy",
                       .spacing = Spacing{5, 2, 1}});
  storage::BlockCache cache(0);
  const storage::StridedValues second =
      arrays.open("/field", "")->open_blocks(cache)->values_of({{1, 1}, {1, 2}});
  CHECK(static_cast<const void*>(second.first.get()) == &values[2]);

  const Config config;
  const VolumeFile file(arrays, {config, cache, false});
  CHECK(file.extent() == Extent{1, 3, 2});
  CHECK(file.first_input().spacing() == Spacing{5, 2, 1});
  Block block;
  read_block(file, 0, {.extent = file.extent()}, Parts::input, block, Precision::float32);
  CHECK(block.input.values == std::vector<float>{1, 2, 3, 4, 1, 2, 3, 4, 1, 2, 3, 4});
}

TEST_CASE("arrays in memory that contradict themselves or one another are refused") {
  const std::array<double, 6> values{};
  const storage::MemoryArray good{.first = values.data(), .shape = {2, 3}};
  storage::MemoryContainer arrays("volume");
  arrays.add("raw", good);
  const auto refusal = [&](const auto& spoil) {
    storage::MemoryArray array = good;
    spoil(array);
    return input_error_of([&] { arrays.add("other", array); });
  };
  CHECK(refusal([](auto& array) { array.strides = {8}; }) == "volume:/other: it is 2x3, but has 1 stride");
  CHECK(refusal([](auto& array) { array.axes = "zyx"; }).ends_with("and not \"zyx\""));
  CHECK(refusal([](auto& array) { array.spacing = Spacing{1, 0, 1}; }).ends_with("positive numbers"));
  CHECK(refusal([](auto& array) { array.first = nullptr; }).ends_with("is null"));
  CHECK(input_error_of([&] { arrays.add("/raw", good); }) == "volume:/raw: it is given twice");

  const Config config;
  storage::BlockCache cache(0);
  const auto opening = [&] {
    return input_error_of([&] { static_cast<void>(VolumeFile(arrays, {config, cache, true})); });
  };
  CHECK(opening() == "volume: there is no array \"label\" (data.target); it has raw");
  arrays.add("label", good);
  CHECK(opening().starts_with("volume:/label is both input and target"));
}

}  // namespace
}  // namespace ag::test

#include "data/packed_runs.h"

#include <stdexcept>

#include "base/leb128.h"
#include "storage/codec.h"

namespace ag {
namespace {

constexpr storage::Compression kRunCompression{.codec = storage::Filter::zstd};

}  // namespace

// A run is three numbers: the voxels of the box since the run before, its length, and the bits in which its
// label differs from that one's. Neighbouring rows have nearly the same, so they compress well.
PackedRuns::PackedRuns(const LabelRuns& runs, const Box& box) : box_(box) {
  std::string numbers;
  int64_t end = 0;
  uint32_t label = 0;
  for (const LabelRun& whole : runs) {
    const LabelRun run = part_in(whole, box);
    if (run.length() <= 0) continue;
    append_leb128(numbers, offset_in(box, run) - end);
    append_leb128(numbers, run.length());
    append_leb128(numbers, label ^ static_cast<uint32_t>(run.label));
    end = offset_in(box, run) + run.length();
    label = run.label;
    ++count_;
  }
  if (count_ == 0) return;
  plain_bytes_ = numbers.size();
  const storage::Bytes encoded = storage::encode_chunk(kRunCompression, 1, std::as_bytes(std::span(numbers)));
  bytes_.assign(encoded.begin(), encoded.end());
}

LabelRuns PackedRuns::runs() const {
  std::string numbers(plain_bytes_, 0);
  if (count_ > 0 && !storage::decode_chunk(kRunCompression.filters(1), 1, bytes_,
                                           std::as_writable_bytes(std::span(numbers)))) {
    throw std::logic_error("a tile's packed labels are damaged");
  }
  LabelRuns runs(count_);
  const char* next = numbers.data();
  uint64_t offset = 0;
  uint32_t label = 0;
  for (LabelRun& run : runs) {
    offset += read_leb128(next);
    const auto length = static_cast<int>(read_leb128(next));
    label ^= static_cast<uint32_t>(read_leb128(next));
    const uint64_t row = offset / box_.extent[2];
    const int begin = box_.origin[2] + static_cast<int>(offset % box_.extent[2]);
    run = {box_.origin[0] + static_cast<int>(row / box_.extent[1]),
           box_.origin[1] + static_cast<int>(row % box_.extent[1]), begin, begin + length,
           static_cast<int>(label)};
    offset += length;
  }
  return runs;
}

void PackedRuns::paint(const Box& box, std::span<int16_t> labels) const {
  for (const LabelRun& whole : runs()) {
    const LabelRun run = part_in(whole, box);
    if (run.length() > 0)
      std::fill_n(labels.begin() + offset_in(box, run), run.length(), static_cast<int16_t>(run.label));
  }
}

}  // namespace ag

#include "data/packed_runs.h"

#include <stdexcept>

#include "storage/codec.h"

namespace ag {
namespace {

// Neighbouring rows have nearly the same numbers in this form, so they compress well.
struct StoredRun {
  int64_t gap;  // the voxels of the box since the run before
  int32_t length;
  int32_t label;
};

constexpr storage::Compression kRunCompression{.codec = storage::Filter::zstd};

}  // namespace

PackedRuns::PackedRuns(const LabelRuns& runs, const Box& box) : box_(box) {
  std::vector<StoredRun> stored;
  stored.reserve(runs.size());
  int64_t end = 0;
  for (const LabelRun& whole : runs) {
    const LabelRun run = part_in(whole, box);
    if (run.length() <= 0) continue;
    stored.push_back({offset_in(box, run) - end, run.length(), run.label});
    end += stored.back().gap + run.length();
  }
  count_ = stored.size();
  if (count_ == 0) return;
  const storage::Bytes encoded =
      storage::encode_chunk(kRunCompression, sizeof(StoredRun), std::as_bytes(std::span(stored)));
  bytes_.assign(encoded.begin(), encoded.end());
}

LabelRuns PackedRuns::runs() const {
  std::vector<StoredRun> stored(count_);
  if (count_ > 0 && !storage::decode_chunk(kRunCompression.filters(sizeof(StoredRun)), sizeof(StoredRun),
                                           bytes_, std::as_writable_bytes(std::span(stored)))) {
    throw std::logic_error("a tile's packed labels are damaged");
  }
  LabelRuns runs;
  runs.reserve(count_);
  int64_t offset = 0;
  for (const auto& [gap, length, label] : stored) {
    offset += gap;
    const int64_t row = offset / box_.extent[2];
    const int begin = box_.origin[2] + static_cast<int>(offset % box_.extent[2]);
    runs.push_back({box_.origin[0] + static_cast<int>(row / box_.extent[1]),
                    box_.origin[1] + static_cast<int>(row % box_.extent[1]), begin, begin + length, label});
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

#include "storage/array_reader.h"

#include "base/error.h"
#include "base/limits.h"
#include "base/parallel.h"

namespace ag::storage {
namespace {

NumberType type_within_limits(const ArraySource& source) {
  const std::optional<NumberType> type = source.number_type();
  if (!type) refuse("{}: it does not hold plain numbers", source.place());
  int64_t values = 1;
  for (const int64_t length : source.shape()) {
    if (length == 0) refuse("{}: it is empty ({})", source.place(), describe(source.shape()));
    if (length < 0 || length > kLongestAxis || length > kMostVoxels / values) {
      refuse("{}: it is {}, and the limits are {} along an axis and {} in all", source.place(),
             describe(source.shape()), kLongestAxis, kMostVoxels);
    }
    values *= length;
  }
  return *type;
}

// A copy between two strided arrays, with dimensions merged wherever both allow, so that rows are long.
class StridedCopy {
 public:
  void add_dimension(int64_t count, int64_t from_stride, int64_t to_stride) {
    if (count == 1) return;
    if (!steps_.empty() && steps_.back().from == count * from_stride &&
        steps_.back().to == count * to_stride) {
      count *= steps_.back().count;
      steps_.pop_back();
    }
    steps_.push_back({count, from_stride, to_stride});
  }

  template <class T>
  void unpack(const std::byte* values, const Packing& packing, T* to) const {
    with_type(packing.number, [&]<class Stored>(Stored /*kind*/) {
      const auto* from = reinterpret_cast<const Stored*>(values);
      if (packing.is_plain()) return run(from, to, [](Stored value) { return static_cast<T>(value); });
      Unpacker<Stored>(packing).apply([&](const auto& unpack) {
        run(from, to, [unpack](Stored value) { return static_cast<T>(unpack(value)); });
      });
    });
  }

  void unpack(const std::byte* values, const Packing& /*packing*/, int64_t* to) const {
    run(reinterpret_cast<const int64_t*>(values), to, std::identity());
  }

  // The strides to copy from must all be 0.
  template <class T>
  void fill(T value, T* to) const {
    run(&value, to, std::identity());
  }

 private:
  template <class Stored, class T, class Convert>
  void run(const Stored* from, T* to, const Convert& convert, size_t dimension = 0) const {
    const auto [count, from_step, to_step] = steps_.empty() ? Step{1, 1, 1} : steps_[dimension];
    if (dimension + 1 < steps_.size()) {
      for (int64_t i = 0; i < count; ++i) run(from + i * from_step, to + i * to_step, convert, dimension + 1);
    } else if (from_step == 1 && to_step == 1) {
      std::transform(from, from + count, to, convert);
    } else {
      for (int64_t i = 0; i < count; ++i) to[i * to_step] = convert(from[i * from_step]);
    }
  }

  struct Step {
    int64_t count;
    int64_t from;
    int64_t to;
  };

  std::vector<Step> steps_;
};

}  // namespace

ArrayReader::ArrayReader(std::shared_ptr<const ArraySource> source, BlockCache& cache)
    : source_(std::move(source)),
      type_(type_within_limits(*source_)),
      packing_(source_->packing()),
      blocks_(source_->open_blocks(cache)) {}

template <class T>
void ArrayReader::read(const Region& region, T* out, const Shape& strides) const {
  Region stored = region;
  StridedCopy whole;
  for (size_t d = 0; d < strides.size(); ++d) {
    stored.count[d] = std::clamp<int64_t>(source_->stored_shape()[d] - region.start[d], 0, region.count[d]);
    whole.add_dimension(region.count[d], 0, strides[d]);
  }
  whole.add_dimension(type_.parts, 0, 1);
  if (stored.count != region.count) whole.fill(std::numeric_limits<T>::quiet_NaN(), out);
  const std::string error = input_error_of([&] { unpack_blocks(stored, out, strides); });
  // A change comes first, since it is the cause of whatever else has gone wrong.
  blocks_->require_unchanged(region);
  if (!error.empty()) throw InputError(error);
}

template <class T>
void ArrayReader::unpack_blocks(const Region& region, T* out, const Shape& strides) const {
  const BlockRange blocks(region, block());
  const auto number_bytes = static_cast<int64_t>(size_of(type_.number));
  parallel_for(blocks.size(), [&](int64_t index) {
    const Region part = blocks.part(blocks.origin(index));
    const StridedValues values = blocks_->values_of(part);
    StridedCopy copy;
    T* to = out;
    for (size_t d = 0; d < strides.size(); ++d) {
      copy.add_dimension(part.count[d], values.strides[d] / number_bytes, strides[d]);
      to += (part.start[d] - region.start[d]) * strides[d];
    }
    copy.add_dimension(type_.parts, 1, 1);
    copy.unpack(values.first.get(), packing_, to);
  });
}

std::vector<std::byte> ArrayReader::read_stored_numbers() const {
  const Region all{{0}, source_->stored_shape()};
  const BlockRange blocks(all, block());
  std::vector<std::byte> numbers(value_count(all.count) * type_.bytes());
  std::byte* out = numbers.data();
  for (int64_t i = 0; i < blocks.size(); ++i) {
    const Region part = blocks.part(blocks.origin(i));
    const StridedValues values = blocks_->values_of(part);
    out = gather(values.first.get(), values.strides, part.count, type_.bytes(), out);
  }
  blocks_->require_unchanged(all);
  return numbers;
}

template void ArrayReader::read(const Region&, float*, const Shape&) const;
template void ArrayReader::read(const Region&, double*, const Shape&) const;
template void ArrayReader::read(const Region&, int64_t*, const Shape&) const;

}  // namespace ag::storage

#include "storage/zarr/decoder.h"

#include <cstring>

#include "base/text.h"
#include "storage/block_source.h"

namespace ag::storage::zarr {
namespace {

size_t bytes_within_limit(const Shape& shape, size_t value_bytes) {
  size_t bytes = value_bytes;
  for (const int64_t length : shape) {
    if (static_cast<size_t>(length) > kLargestChunk / bytes) {
      refuse("its chunks of {} are over the limit of {}; save it with smaller ones", describe(shape),
             describe_bytes(kLargestChunk));
    }
    bytes *= length;
  }
  return bytes;
}

// Bit rounding only clears bits as it encodes.
bool changes_nothing(const Codec& codec, const ChunkForm& form) {
  if (codec.name != "bytes")
    return codec.name == "bitround" || (codec.name == "transpose" && form.shape.empty());
  const Json& order = member(codec.settings, "endian");
  if (!order.is_null() && order != "little" && order != "big") refuse("its byte order is {}", excerpt(order));
  return order != "big" || size_of(form.type.number) == 1;
}

void require_size(Bytes bytes, size_t expected) {
  if (bytes.size() != expected)
    refuse("it gives {} bytes, and the array's metadata calls for {}", bytes.size(), expected);
}

}  // namespace

Decoder::Decoder(std::span<const Codec> codecs, const NumberType& type, const Shape& shape,
                 std::vector<std::byte> fill)
    : plain_{type, shape, std::move(fill), bytes_within_limit(shape, type.bytes())} {
  constexpr size_t kMostCodecs = 32;
  if (codecs.size() > kMostCodecs) refuse("it has over {} codecs", kMostCodecs);
  ChunkForm form = plain_;
  for (const Codec& codec : codecs) {
    if (changes_nothing(codec, form)) continue;
    Step step{.room = form.bytes};
    for (const auto make : {undo_compressor, undo_checksum, undo_filter, undo_sharding}) {
      if (!step.undo) step.undo = make(codec, form);
    }
    if (!step.undo) {
      refuse(
          "it needs the codec \"{}\", which anisogrid lacks; save it with another, such as blosc, zstd or "
          "gzip",
          codec.name);
    }
    if (!form.is_exact) form.bytes = std::min(form.bytes, kLargestChunk);
    if (form.is_exact) step.encoded_bytes = bytes_within_limit({static_cast<int64_t>(form.bytes)}, 1);
    steps_.insert(steps_.begin(), std::move(step));
  }
  most_stored_bytes_ = form.bytes;
}

void Decoder::decode(Bytes stored, Room values) const {
  if (stored.empty()) refuse("it is empty");
  std::unique_ptr<std::byte[]> held;  // what `stored` lies in, after the first steps
  for (const Step& step : steps_) {
    if (step.encoded_bytes) require_size(stored, *step.encoded_bytes);
    const bool is_last = &step == &steps_.back();
    auto fresh = std::make_unique_for_overwrite<std::byte[]>(is_last ? 0 : step.room);
    stored = step.undo(stored, is_last ? values : Room(fresh.get(), step.room));
    if (stored.data() == fresh.get()) held = std::move(fresh);
  }
  require_size(stored, values.size());
  if (stored.data() != values.data()) std::memcpy(values.data(), stored.data(), values.size());
}

void Decoder::fill(Room values) const {
  std::ranges::copy(plain_.fill, values.begin());
  for (size_t done = plain_.fill.size(); done < values.size(); done *= 2)
    std::memcpy(&values[done], values.data(), std::min(done, values.size() - done));
}

void place_chunk(Bytes values, const Shape& chunk, const Shape& corner, Room box_values, const Shape& box) {
  const int64_t value_bytes = std::ssize(values) / value_count(chunk);
  Shape from = dense_strides(chunk, value_bytes);
  Shape to = dense_strides(box, value_bytes);
  const int64_t start = std::inner_product(corner.begin(), corner.end(), to.begin(), int64_t{0});
  // Rows are copied as bytes.
  Shape counts = chunk;
  counts.back() *= value_bytes;
  from.back() = to.back() = 1;
  copy_strided(values.data(), from, &box_values[start], to, counts, Number::uint8);
}

}  // namespace ag::storage::zarr

// The codecs that rearrange or convert a chunk's numbers, as version 3 and numcodecs define them.
#include <cstring>

#include "storage/block_source.h"
#include "storage/zarr/decoder.h"

namespace ag::storage::zarr {
namespace {

Undo undo_transpose(const Codec& codec, ChunkForm& form) {
  const Shape order = lengths_in(codec.settings, "order");
  Shape dimensions(form.shape.size());
  std::iota(dimensions.begin(), dimensions.end(), 0);
  const size_t value_bytes = form.type.bytes();
  if (!std::ranges::is_permutation(order, dimensions) || value_count(form.shape) * value_bytes != form.bytes)
    refuse("its chunks of {} cannot be transposed by {}", describe(form.shape), excerpt(Json(order)));
  const Shape shape = form.shape;
  for (size_t d = 0; d < order.size(); ++d) form.shape[d] = shape[order[d]];
  const Shape stored_strides = dense_strides(form.shape, static_cast<int64_t>(value_bytes));
  Shape strides(order.size());
  for (size_t d = 0; d < order.size(); ++d) strides[order[d]] = stored_strides[d];
  const Shape plain_strides = dense_strides(shape, static_cast<int64_t>(value_bytes));
  return [=, type = form.type](Bytes transposed, Room room) -> Bytes {
    for (size_t part = 0; part < value_bytes; part += size_of(type.number))
      copy_strided(&transposed[part], strides, &room[part], plain_strides, shape, type.number);
    return room;
  };
}

Undo undo_big_endian(const Codec& /*codec*/, ChunkForm& form) {
  if (form.bytes % size_of(form.type.number) != 0) refuse("its codec \"bytes\" is out of place");
  return [number = form.type.number](Bytes swapped, Room room) -> Bytes {
    std::ranges::copy(swapped, room.begin());
    swap_bytes(room, number);
    return room;
  };
}

Undo undo_shuffle(const Codec& codec, ChunkForm& form) {
  const Json& size = member(codec.settings, "elementsize");
  const size_t bytes = size.is_number_unsigned() ? std::max<size_t>(size.get<size_t>(), 1) : 4;
  if (!std::has_single_bit(bytes) || bytes > 16 || form.bytes % bytes != 0)
    refuse("it needs the codec \"shuffle\" for elements of {} bytes, which anisogrid lacks", bytes);
  return [bytes](Bytes shuffled, Room room) -> Bytes {
    decode_chunk(std::array{Filter::shuffle}, bytes, shuffled, room);
    return room;
  };
}

// The first byte counts the bits that are spare.
Undo undo_packbits(const Codec& /*codec*/, ChunkForm& form) {
  form.bytes = 1 + (form.bytes + 7) / 8;
  return [](Bytes packed, Room room) -> Bytes {
    for (size_t i = 0; i < room.size(); ++i) room[i] = packed[1 + i / 8] >> (7 - i % 8) & std::byte{1};
    return room;
  };
}

// As NumPy casts: integers wrap, and fractions are cut off.
template <class To, class From>
To cast_number(From value) {
  if constexpr (std::is_same_v<From, Half>) {
    return cast_number<To>(static_cast<float>(value));
  } else if constexpr (std::is_same_v<To, Half>) {
    return Half(static_cast<float>(value));
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    if (value >= 0x1p63 && value < 0x1p64) return static_cast<To>(static_cast<uint64_t>(value));
    return static_cast<To>(std::abs(value) < 0x1p63 ? static_cast<int64_t>(value) : 0);
  } else {
    return static_cast<To>(value);
  }
}

// Converts numbers by way of a Wide type, in which change(some) is applied to a few at a time, in order.
template <class Wide, class Change>
void convert_numbers(Bytes from, const NumberType& from_type, Room to, const NumberType& to_type,
                     Change change) {
  constexpr size_t kAtATime = 1024;
  std::array<std::byte, kAtATime * sizeof(Wide)> stored{};
  std::array<Wide, kAtATime> wide{};
  for (size_t first = 0, all = from.size() / from_type.bytes(); first < all; first += kAtATime) {
    const size_t count = std::min(kAtATime, all - first);
    std::memcpy(stored.data(), &from[first * from_type.bytes()], count * from_type.bytes());
    if (from_type.swapped) swap_bytes(stored, from_type.number);
    with_type(from_type.number, [&](auto value) {
      for (size_t i = 0; i < count; ++i) {
        std::memcpy(&value, &stored[i * sizeof value], sizeof value);
        wide[i] = cast_number<Wide>(value);
      }
    });
    change(std::span(wide).first(count));
    with_type(to_type.number, [&]<class T>(T value) {
      for (size_t i = 0; i < count; ++i) {
        value = cast_number<T>(wide[i]);
        std::memcpy(&to[(first + i) * sizeof value], &value, sizeof value);
      }
    });
  }
  if (to_type.swapped) swap_bytes(to, to_type.number);
}

NumberType type_setting(const Codec& codec, std::string_view key, const NumberType& otherwise) {
  const Json& name = member(codec.settings, key);
  const std::optional<NumberType> type = name.is_null() ? otherwise : parse_data_type(name).number;
  if (!type || type->parts != 1) refuse("anisogrid has the codec \"{}\" only for real numbers", codec.name);
  return *type;
}

// delta, fixedscaleoffset, quantize and astype each store numbers of one type as those of another.
Undo undo_conversion(const Codec& codec, ChunkForm& form) {
  const bool is_cast = codec.name == "astype";
  const NumberType plain = type_setting(codec, is_cast ? "decode_dtype" : "dtype", form.type);
  const NumberType stored = type_setting(codec, is_cast ? "encode_dtype" : "astype", plain);
  if (form.bytes % plain.bytes() != 0) refuse("its codec \"{}\" is for another data type", codec.name);
  form.bytes = form.bytes / plain.bytes() * stored.bytes();
  form.type = stored;

  const bool sums = codec.name == "delta";
  const bool scales = codec.name == "fixedscaleoffset";
  const auto scale = static_cast<double>(as_number(member(codec.settings, "scale")).value_or(NAN));
  const auto offset = static_cast<double>(as_number(member(codec.settings, "offset")).value_or(NAN));
  if (scales && !(std::isnormal(scale) && std::isfinite(offset)))
    refuse("its codec \"{}\" lacks a scale or an offset", codec.name);
  if (!scales && std::max(plain.number, stored.number) < Number::float16) {
    return [=](Bytes encoded, Room room) -> Bytes {
      uint64_t sum = 0;
      convert_numbers<uint64_t>(encoded, stored, room, plain, [&](std::span<uint64_t> some) {
        for (uint64_t& value : some) value = sums ? sum += value : value;
      });
      return room;
    };
  }
  return [=](Bytes encoded, Room room) -> Bytes {
    double sum = 0;
    convert_numbers<double>(encoded, stored, room, plain, [&](std::span<double> some) {
      for (double& value : some) {
        if (scales) value = value / scale + offset;
        if (!sums) continue;
        // The running sum is rounded at each step, as it is in NumPy.
        sum += value;
        if (plain.number == Number::float32) sum = static_cast<float>(sum);
        if (plain.number == Number::float16) sum = static_cast<double>(cast_number<Half>(sum));
        value = sum;
      }
    });
    return room;
  };
}

}  // namespace

Undo undo_filter(const Codec& codec, ChunkForm& form) {
  static const std::map<std::string, Undo (*)(const Codec&, ChunkForm&)> filters{
      {"transpose", undo_transpose}, {"bytes", undo_big_endian}, {"shuffle", undo_shuffle},
      {"packbits", undo_packbits},   {"delta", undo_conversion}, {"fixedscaleoffset", undo_conversion},
      {"quantize", undo_conversion}, {"astype", undo_conversion}};
  const auto found = filters.find(codec.name);
  if (found == filters.end()) return {};
  if (!form.is_exact)
    refuse("its codec \"{}\" comes after compression, which anisogrid cannot undo", codec.name);
  return found->second(codec, form);
}

}  // namespace ag::storage::zarr

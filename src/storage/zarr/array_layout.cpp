#include "storage/zarr/array_layout.h"

#include <fmt/ranges.h>

namespace ag::storage::zarr {
namespace {

// An extension point of version 3 is either a name, or an object with one.
std::string extension_name(const Json& extension) {
  return as_text(extension.is_object() ? member(extension, "name") : extension);
}

// The order and the byte order are fields in version 2, and become the codecs that version 3 has for them.
void read_version_2(const Node& array, ArrayLayout& layout) {
  const Json& metadata = array.metadata;
  layout.chunk = lengths_in(metadata, "chunks");
  layout.type = parse_data_type(member(metadata, "dtype"));
  layout.keys.separator = as_text(member(metadata, "dimension_separator"));
  layout.dimensions = as_texts(member(array.attributes, kDimensionsAttribute));
  const Json& order = member(metadata, "order");
  if (order != "C" && order != "F") refuse(R"(its "order" is {}, and should be "C" or "F")", excerpt(order));
  if (order == "F") {
    Shape reversed(layout.shape.size());
    std::iota(reversed.rbegin(), reversed.rend(), 0);
    layout.codecs.push_back({"transpose", Json{{"order", reversed}}});
  }
  const bool is_big = layout.type.number && layout.type.number->swapped;
  layout.codecs.push_back({"bytes", Json{{"endian", is_big ? "big" : "little"}}});
  const auto add = [&](const Json& codec) { layout.codecs.push_back({as_text(member(codec, "id")), codec}); };
  for (const Json& filter : member(metadata, "filters")) add(filter);
  if (const Json& compressor = member(metadata, "compressor"); !compressor.is_null()) add(compressor);
}

void read_version_3(const Node& array, ArrayLayout& layout) {
  const Json& metadata = array.metadata;
  const Json& grid = member(metadata, "chunk_grid");
  if (extension_name(grid) != "regular")
    refuse("its chunk grid is \"{}\", and anisogrid reads only regular ones", extension_name(grid));
  for (const Json& transformer : member(metadata, "storage_transformers"))
    refuse("it needs the storage transformer \"{}\", which anisogrid lacks", extension_name(transformer));
  layout.chunk = lengths_in(member(grid, "configuration"), "chunk_shape");
  layout.type = parse_data_type(member(metadata, "data_type"));
  layout.codecs = codecs_in(metadata, "codecs");
  layout.dimensions = as_texts(member(metadata, "dimension_names"));
  if (layout.dimensions.empty()) layout.dimensions = as_texts(member(array.attributes, kDimensionsAttribute));

  const Json& encoding = member(metadata, "chunk_key_encoding");
  const std::string name = extension_name(encoding);
  if (name != "default" && name != "v2")
    refuse("its chunk key encoding is \"{}\", which anisogrid does not know", name);
  layout.keys = {name == "default", as_text(member(member(encoding, "configuration"), "separator"))};
  if (layout.keys.separator.empty()) layout.keys.separator = layout.keys.has_prefix ? "/" : ".";
}

}  // namespace

std::string ChunkKeys::key_of(const Shape& index) const {
  if (index.empty()) return has_prefix ? "c" : "0";
  const std::string between = separator.empty() ? "." : separator;
  return fmt::format("{}{}", has_prefix ? "c" + between : "", fmt::join(index, between));
}

ArrayLayout::ArrayLayout(const Node& array)
    : shape(lengths_in(array.metadata, "shape")), fill(member(array.metadata, "fill_value")) {
  constexpr size_t kMostDimensions = 32;
  if (shape.size() > kMostDimensions) refuse("it has over {} dimensions", kMostDimensions);
  (array.version == 2 ? read_version_2 : read_version_3)(array, *this);
  const bool is_empty = std::ranges::count(shape, 0) > 0;
  if (chunk.size() != shape.size() || (!is_empty && std::ranges::count(chunk, 0) > 0))
    refuse("it is {}, which chunks of {} cannot tile", describe(shape), describe(chunk));
  if (!dimensions.empty() && dimensions.size() != shape.size())
    refuse("it is {}, but its dimensions are named {}", describe(shape), excerpt(Json(dimensions)));
  if (!keys.separator.empty() && keys.separator != "." && keys.separator != "/")
    refuse(R"(the separator of its chunk keys is "{}", and should be "." or "/")", keys.separator);
}

std::vector<Codec> codecs_in(const Json& object, std::string_view key) {
  constexpr std::string_view kPrefix = "numcodecs.";
  const Json& list = member(object, key);
  if (!list.is_array() || list.empty())
    refuse("its \"{}\" is {}, and should list codecs", key, excerpt(list));
  std::vector<Codec> codecs;
  for (const Json& codec : list) {
    const std::string name = extension_name(codec);
    codecs.push_back(
        {name.substr(name.starts_with(kPrefix) ? kPrefix.size() : 0), member(codec, "configuration")});
  }
  return codecs;
}

}  // namespace ag::storage::zarr

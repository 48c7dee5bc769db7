#include "storage/zarr/store_sink.h"

#include "storage/cf_coordinates.h"
#include "storage/container.h"
#include "storage/zarr/blosc_frame.h"

namespace ag::storage::zarr {
namespace {

// The group's attribute that names its arrays, by which anything that was added later is known.
constexpr const char* kArraysAttribute = "anisogrid_arrays";

// A viewer saves a user's annotations inside the store of their image, where replacing it would lose them.
void require_replaceable(const fs::path& path) {
  std::error_code ignored;
  if (!fs::is_directory(path, ignored)) return;
  std::vector<std::string> own;
  input_error_of([&] { own = as_texts(member(Store(path).root().attributes, kArraysAttribute)); });
  for (const fs::directory_entry& entry : fs::directory_iterator(path)) {
    const std::string name = entry.path().filename();
    if (!own.empty() && (name.starts_with('.') || name == kNodeFile || std::ranges::count(own, name) > 0))
      continue;
    refuse(
        "{} would be replaced, but anisogrid did not write its \"{}\"; move that, or choose another folder "
        "with `folder`",
        path.string(), name);
  }
}

ChunkKeys keys_for(int version) { return {.has_prefix = version == 3, .separator = "/"}; }

// The node's files, by their names.
std::map<std::string, Json> documents_of(const Node& node) {
  if (node.version == 2)
    return {{node.is_array ? kArrayFile : kGroupFile, node.metadata}, {kAttributesFile, node.attributes}};
  Json document = node.metadata;
  document["attributes"] = node.attributes;
  return {{kNodeFile, document}};
}

void write_node(const fs::path& folder, const Node& node) {
  fs::create_directories(folder);
  for (const auto& [name, document] : documents_of(node)) write_json(folder / name, document);
}

// xarray warns of a store that has no consolidated metadata.
void write_group(const fs::path& folder, Node group, std::span<const Node> arrays) {
  Json listed = Json::object();
  for (const Node& array : arrays) {
    const fs::path own = array.folder.filename();
    write_node(folder / own, array);
    for (const auto& [name, document] : documents_of(array))
      listed[(group.version == 2 ? own / name : own).string()] = document;
  }
  group.metadata["zarr_format"] = group.version;
  if (group.version == 2) {
    for (const auto& [name, document] : documents_of(group)) listed[name] = document;
    write_json(folder / kConsolidatedFile, {{"zarr_consolidated_format", 1}, {"metadata", listed}});
  } else {
    group.metadata["node_type"] = "group";
    group.metadata["consolidated_metadata"] = {
        {"kind", "inline"}, {"must_understand", false}, {"metadata", listed}};
  }
  write_node(folder, group);
}

// Not with fs::copy, which keeps permissions: the copy of a read-only store could not be replaced.
void copy_chunks(const fs::path& from, const fs::path& to) {
  fs::create_directories(to);
  for (const fs::directory_entry& entry : fs::directory_iterator(from)) {
    const fs::path name = entry.path().filename();
    if (!is_named_as_chunk(name)) continue;
    if (entry.is_directory()) {
      copy_chunks(entry.path(), to / name);
    } else {
      fs::copy_file(entry.path(), to / name);
      fs::permissions(to / name, fs::perms::owner_write, fs::perm_options::add);
    }
  }
}

}  // namespace

// An input of another format gets version 2, which more programs read.
StoreSink::StoreSink(fs::path path, const Geometry& geometry, Role role)
    : path_(std::move(path)),
      geometry_(geometry),
      input_(dynamic_cast<const ZarrArray*>(geometry.input.get())),
      version_(input_ ? input_->node().version : 2) {
  if (role == Role::joins) return;
  require_replaceable(path_);
  folder_.emplace(path_);
}

std::string StoreSink::kept_axes(std::string axes) const {
  if (geometry_.input && geometry_.input_axes.find('z') == std::string::npos &&
      geometry_.lengths.at('z') == 1)
    std::erase(axes, 'z');
  return axes;
}

StoreSink::NewArray StoreSink::array_for(std::string name, ChunkedLayout layout,
                                         const ArrayMeaning& meaning) const {
  NewArray array{.name = std::move(name), .layout = std::move(layout)};
  if (kept_axes(meaning.axes) != meaning.axes) {
    const size_t z = array.left_out.emplace(meaning.axes.find('z'));
    for (Shape* shape : {&array.layout.shape, &array.layout.chunk}) shape->erase(shape->begin() + z);
  }
  if (!meaning.classes.empty()) array.attributes["classes"] = meaning.classes;
  if (meaning.scale) array.attributes["scale_factor"] = *meaning.scale;
  if (!meaning.units.empty()) {
    const auto [key, text] = units_attribute(meaning.units);
    array.attributes[key] = text;
  }
  return array;
}

StoreSink::NewArray StoreSink::whole_array(std::string name, const Shape& shape, Number number,
                                           const void* values) {
  const auto* bytes = static_cast<const std::byte*>(values);
  return {.name = std::move(name),
          .layout = {.shape = shape, .chunk = shape, .number = number, .compression = {.level = 0}},
          .values = {bytes, bytes + value_count(shape) * size_of(number)}};
}

void StoreSink::add(NewArray array) {
  (array.values.empty() ? chunked_ : whole_).push_back(std::move(array));
}

void StoreSink::add_whole(const std::string& name, const Shape& shape, Number number, const void* values) {
  NewArray array = whole_array(name, shape, number, values);
  for (size_t d = 0; d < shape.size(); ++d) array.dimensions.push_back(fmt::format("{}_{}", name, d));
  whole_.push_back(std::move(array));
}

void StoreSink::write_chunk(size_t array, const Shape& origin, Bytes values) {
  const NewArray& whole = chunked_[array];
  // Most chunks of sparse labels need no file.
  if (whole.fill == 0 && std::ranges::all_of(values, [](std::byte byte) { return byte == std::byte{0}; }))
    return;
  Shape index = origin;
  if (whole.left_out) index.erase(index.begin() + *whole.left_out);
  std::ranges::transform(index, whole.layout.chunk, index.begin(), std::divides());
  store_chunk(whole, index, values);
}

void StoreSink::store_chunk(const NewArray& array, const Shape& index, Bytes values) const {
  const fs::path file = (folder_ ? folder_->partial() : AtomicFolder::existing_partial(path_)) / array.name /
                        keys_for(version_).key_of(index);
  fs::create_directories(file.parent_path());
  const ChunkedLayout& layout = array.layout;
  if (layout.compression.level == 0) return write_bytes(file, values);
  write_bytes(file, blosc_frame(layout.compression, size_of(layout.number), values));
}

Node StoreSink::node_of(const NewArray& array) const {
  const ChunkedLayout& layout = array.layout;
  Node node{.folder = array.name, .version = version_, .is_array = true, .attributes = array.attributes};
  const std::string type = data_type_name(layout.number, version_);
  const Json blosc = layout.compression.level == 0
                         ? Json()
                         : blosc_codec(layout.compression, size_of(layout.number), version_);
  Json& metadata = node.metadata;
  metadata = {{"zarr_format", version_}, {"shape", layout.shape}, {"fill_value", array.fill}};
  if (version_ == 2) {
    metadata.update(Json{{"chunks", layout.chunk},
                         {"dtype", type},
                         {"order", "C"},
                         {"filters", nullptr},
                         {"compressor", blosc},
                         {"dimension_separator", keys_for(version_).separator}});
    node.attributes[kDimensionsAttribute] = array.dimensions;
    return node;
  }
  metadata.update(Json{{"node_type", "array"}, {"data_type", type}, {"dimension_names", array.dimensions}});
  if (array.fill.is_null()) metadata["fill_value"] = 0;
  metadata["chunk_grid"]["name"] = "regular";
  metadata["chunk_grid"]["configuration"]["chunk_shape"] = layout.chunk;
  metadata["chunk_key_encoding"]["name"] = "default";
  metadata["chunk_key_encoding"]["configuration"]["separator"] = keys_for(version_).separator;
  metadata["codecs"][0]["name"] = "bytes";
  metadata["codecs"][0]["configuration"]["endian"] = "little";
  if (!blosc.is_null()) metadata["codecs"].push_back(blosc);
  return node;
}

void StoreSink::commit() {
  const fs::path& folder = folder_.value().partial();
  std::vector<Node> arrays = copies_;
  for (const Node& original : copies_) copy_chunks(original.folder, folder / original.folder.filename());
  for (const NewArray& array : chunked_) arrays.push_back(node_of(array));
  for (const NewArray& array : whole_) {
    arrays.push_back(node_of(array));
    if (!array.values.empty()) store_chunk(array, Shape(array.layout.shape.size()), array.values);
  }
  for (const Node& array : arrays) attributes_[kArraysAttribute].push_back(array.folder.filename().string());
  describe_group(attributes_);
  write_group(folder, {.version = version_, .attributes = attributes_}, arrays);
  require_replaceable(path_);
  folder_->commit();
}

}  // namespace ag::storage::zarr

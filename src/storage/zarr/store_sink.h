// What the writers of both conventions share.
#pragma once

#include "base/atomic_file.h"
#include "storage/array_sink.h"
#include "storage/zarr/zarr_array.h"

namespace ag::storage::zarr {

// Whether this process makes the store, or only adds chunks to one that another rank makes.
enum class Role { creates, joins };

// A new group of arrays, in the version of Zarr that its input has. Only chunks are written before the
// commit.
class StoreSink : public ArraySink {
 public:
  void write_chunk(size_t array, const Shape& origin, Bytes values) final;
  void add_whole(const std::string& name, const Shape& shape, Number number, const void* values) final;
  void set_attribute(const std::string& name, const std::string& text) final { attributes_[name] = text; }
  void set_attribute(const std::string& name, int64_t number) final { attributes_[name] = number; }
  void commit() final;

 protected:
  struct NewArray {
    std::string name;
    ChunkedLayout layout;
    std::vector<std::string> dimensions;
    Json fill;  // null if no number is set aside
    Json attributes = Json::object();
    std::optional<size_t> left_out;  // a dimension that the origins of its chunks have, and it does not
    std::vector<std::byte> values;   // if it is a single chunk that is known in advance
  };

  // Refuses if the path has a folder that holds anything that this program did not write.
  StoreSink(fs::path path, const Geometry& geometry, Role role);

  int version() const { return version_; }
  const Geometry& geometry() const { return geometry_; }

  // Null unless the input is a Zarr array.
  const ZarrArray* input() const { return input_; }

  // Without a z that the input does not have.
  std::string kept_axes(std::string axes) const;

  // With the kept axes, and the attributes that the meaning calls for. It has no names of dimensions yet.
  NewArray array_for(std::string name, ChunkedLayout layout, const ArrayMeaning& meaning) const;
  static NewArray whole_array(std::string name, const Shape& shape, Number number, const void* values);

  void add(NewArray array);

  // Takes over an array of the input's store as it is.
  void add_copy(Node array) { copies_.push_back(std::move(array)); }

  // At the commit, adds what its convention requires to the attributes of the group.
  virtual void describe_group(Json& /*attributes*/) const {}

 private:
  void store_chunk(const NewArray& array, const Shape& index, Bytes values) const;
  Node node_of(const NewArray& array) const;

  fs::path path_;
  Geometry geometry_;
  const ZarrArray* input_;
  int version_;
  std::optional<AtomicFolder> folder_;  // only where it is created
  Json attributes_ = Json::object();
  std::vector<NewArray> chunked_;
  std::vector<NewArray> whole_;
  std::vector<Node> copies_;
};

// As xarray would write it, and as one image of OME-Zarr.
std::unique_ptr<ArraySink> group_sink(const fs::path& path, const Geometry& geometry, Role role);
std::unique_ptr<ArraySink> ome_sink(const fs::path& path, const Geometry& geometry, Role role);

}  // namespace ag::storage::zarr

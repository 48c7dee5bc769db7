#include "storage/hdf5/file_sink.h"

#include "storage/cf_coordinates.h"
#include "storage/hdf5/axistags.h"
#include "storage/hdf5/coordinate_writer.h"

namespace ag::storage::hdf5 {
namespace {

class FileSink final : public ArraySink {
 public:
  FileSink(const std::filesystem::path& path, const Geometry& geometry)
      : file_(path), spacing_(geometry.spacing), affine_(geometry.affine), coordinates_(file_, geometry) {}

  void add_chunked(const std::string& name, const ChunkedLayout& layout,
                   const ArrayMeaning& meaning) override {
    file_.add_chunked(name, layout);
    if (!meaning.classes.empty()) file_.set_attribute<int64_t>(name, "classes", meaning.classes);
    if (meaning.scale) file_.set_attribute<double>(name, "scale_factor", std::array{*meaning.scale});
    for (const auto& [key, text] : axistag_attributes(meaning.axes, spacing_))
      file_.set_attribute(name, key, text);
    file_.set_labels(name, meaning.axes);
    coordinates_.attach_to(name, meaning.axes);
    if (!meaning.units.empty()) {
      const auto [key, text] = units_attribute(meaning.units);
      file_.set_attribute(name, key, text);
    }
    if (spacing_) file_.set_attribute<double>(name, kSpacingAttribute, *spacing_);
    if (affine_ && affine_->is_anatomical) {
      const Affine affine = affine_->in_unit(1000);
      std::vector<double> rows;
      for (int r = 0; r < 3; ++r)
        rows.insert(rows.end(),
                    {affine.steps[0][r], affine.steps[1][r], affine.steps[2][r], affine.origin[r]});
      file_.set_attribute<double>(name, "xyz_to_ras_mm", rows);
    }
  }

  void write_chunk(size_t array, const Shape& origin, Bytes encoded) override {
    file_.write_chunk(array, origin, encoded);
  }

  void add_whole(const std::string& name, const Shape& shape, Number number, const void* values) override {
    file_.add_whole(name, shape, number, values, Storage::plain);
  }

  void set_attribute(const std::string& name, const std::string& text) override {
    file_.set_attribute("/", name, text);
  }

  void set_attribute(const std::string& name, int64_t number) override {
    file_.set_attribute<int64_t>("/", name, {&number, 1});
  }

  void commit() override { file_.commit(); }

 private:
  OutputFile file_;
  std::optional<std::array<double, 3>> spacing_;
  std::optional<Affine> affine_;
  CoordinateWriter coordinates_;
};

}  // namespace

std::unique_ptr<ArraySink> create_sink(const std::filesystem::path& path, const Geometry& geometry) {
  return std::make_unique<FileSink>(path, geometry);
}

}  // namespace ag::storage::hdf5

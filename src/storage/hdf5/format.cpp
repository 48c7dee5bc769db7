#include "storage/hdf5/format.h"

#include "storage/attribute_source.h"
#include "storage/hdf5/dataset_source.h"
#include "storage/hdf5/file_sink.h"
#include "storage/hdf5/input_file.h"

namespace ag::storage::hdf5 {
namespace {

class FileContainer final : public Container, public AttributeSource {
 public:
  explicit FileContainer(const std::filesystem::path& path) : file_(path) {}

  const std::filesystem::path& path() const override { return file_.path(); }
  std::vector<std::string> names() const override { return file_.dataset_names(); }
  bool has(const std::string& name) const override { return file_.has(name); }
  std::string text_attribute(const std::string& name) const override { return file_.text_attribute(name); }

  std::shared_ptr<const ArraySource> open(const std::string& name, const std::string& key) const override {
    return source_of(file_.dataset(name, key));
  }

  std::vector<double> numeric_attribute(const std::string& owner, const std::string& name) const override {
    return file_.attribute(name, owner);
  }

  std::vector<std::string> attribute_names(const std::string& owner) const override {
    return file_.attribute_names(owner);
  }

  std::vector<std::string> attribute_texts(const std::string& owner, const std::string& name) const override {
    return file_.attribute_texts(name, owner);
  }

  // MATLAB keeps the contents of cells under #refs#.
  bool is_auxiliary(const std::string& name) const override {
    return name.starts_with('#') || file_.dataset(name).is_scale();
  }

  bool is_own_output() const override {
    return file_.has_attribute(kVersionAttribute) ||
           (file_.has_attribute("format_version") && file_.has("/config"));
  }

 private:
  InputFile file_;
};

std::unique_ptr<const Container> open_container(const std::filesystem::path& path) {
  return std::make_unique<FileContainer>(path);
}

}  // namespace

Format format() {
  return {.name = "HDF5",
          .a_file = "an HDF5 file",
          .library = "HDF5 " + library_version(),
          .extensions = {".h5", ".hdf5", ".hdf", ".he5", ".nc", ".nc4", ".mat"},
          .output_extensions = {".h5"},
          .takes_encoded_chunks = true,
          .recognizes = is_hdf5,
          .open = open_container,
          .create = create_sink};
}

}  // namespace ag::storage::hdf5

#include "storage/npy/format.h"

#include "base/error.h"
#include "storage/dense_blocks.h"
#include "storage/image_sink.h"
#include "storage/npy/header.h"
#include "storage/one_image.h"

namespace ag::storage::npy {
namespace {

Shape reversed(const Shape& shape) { return {shape.rbegin(), shape.rend()}; }
Region reversed(const Region& region) { return {reversed(region.start), reversed(region.count)}; }

// An array in Fortran's order is stored as its transpose would be in C's.
class TransposedBlocks final : public BlockSource {
 public:
  explicit TransposedBlocks(std::unique_ptr<const BlockSource> stored)
      : BlockSource(reversed(stored->block())), stored_(std::move(stored)) {}

  StridedValues values_of(const Region& part) const override {
    const StridedValues values = stored_->values_of(reversed(part));
    return {values.first, reversed(values.strides)};
  }

  std::vector<FileStamp> stamps() const override { return stored_->stamps(); }
  void require_unchanged(const Region& region) const override {
    stored_->require_unchanged(reversed(region));
  }

 private:
  std::unique_ptr<const BlockSource> stored_;
};

class NpySource final : public ArraySource {
 public:
  NpySource(FileStamp stamp, Header header)
      : stamp_(std::move(stamp)), place_(stamp_.path().string()), header_(std::move(header)) {}

  const std::string& place() const override { return place_; }
  const Shape& shape() const override { return header_.shape; }
  std::optional<NumberType> number_type() const override { return header_.type; }
  std::string describe_type() const override { return header_.is_bool ? "bool" : describe(header_.type); }
  std::string describe_storage() const override {
    return header_.is_fortran ? "contiguous, in Fortran order" : "contiguous";
  }

  std::unique_ptr<const BlockSource> open_blocks(BlockCache& cache) const override {
    auto stored =
        file_blocks({place_, {stamp_}, header_.type, header_.is_fortran ? reversed(shape()) : shape()},
                    stamp_.path(), header_.values_start, cache);
    if (!header_.is_fortran) return stored;
    return std::make_unique<TransposedBlocks>(std::move(stored));
  }

 private:
  FileStamp stamp_;
  std::string place_;
  Header header_;
};

// The header has no room for remarks, so a prediction's mark follows its values, where NumPy never looks.
class NpySink final : public ImageSink {
 public:
  using ImageSink::ImageSink;

 private:
  // The input's, so that the two line up in NumPy.
  std::string axes() const {
    const std::string& own = meaning().axes;
    std::string axes = geometry().input_axes.empty() ? own : geometry().input_axes;
    std::erase_if(axes, [&](char axis) { return own.find(axis) == std::string::npos; });
    for (const char axis : std::string_view("xyzct")) {
      if (length(axis) > 1 && axes.find(axis) == std::string::npos)
        axes.insert(axes.starts_with('t') ? 1 : 0, 1, axis);
    }
    return axes;
  }

  void write_file() override {
    std::string order = axes();
    Shape shape;
    for (const char axis : order) shape.push_back(length(axis));
    for (const char axis : std::string_view("xyzct")) {
      if (order.find(axis) == std::string::npos) order.insert(0, 1, axis);
    }
    OutputStream out(file().partial(), file().path());
    out.write(format_header(layout().number, shape));
    stream(order, layout().number, [&](Bytes values) { out.write(values); });
    out.write(mark());
    out.close();
  }
};

std::unique_ptr<const Container> open_container(const std::filesystem::path& path) {
  const FileStamp stamp(path);
  const OpenFile file(path);
  const Header header = read_header(file);
  const double bytes = std::accumulate(header.shape.begin(), header.shape.end(),
                                       static_cast<double>(header.type.bytes()), std::multiplies<>());
  if (const int64_t room = stamp.size() - header.values_start; bytes > static_cast<double>(room)) {
    refuse("{}: it is truncated: {} values of {} take {:.0f} bytes, and it has {}", path.string(),
           describe(header.shape), describe(header.type), bytes, room);
  }
  constexpr size_t kLongestMark = 128;
  const std::string rest = text_at(file, header.values_start + static_cast<int64_t>(bytes), kLongestMark);
  if (rest.starts_with(kSignature))
    refuse("{}: several arrays were saved into it, one after another; save each as a file", path.string());
  return std::make_unique<OneImageContainer>(path, std::make_shared<NpySource>(stamp, header), rest);
}

bool starts_as_npy(const std::filesystem::path& path) {
  std::string start;
  input_error_of([&] { start = text_at(OpenFile(path), 0, kSignature.size()); });
  return start == kSignature;
}

std::unique_ptr<ArraySink> create_sink(const std::filesystem::path& path, const Geometry& geometry) {
  return std::make_unique<NpySink>(path, geometry);
}

}  // namespace

Format format() {
  return {.name = "NumPy",
          .a_file = "a NumPy file",
          .extensions = {".npy"},
          .output_extensions = {".npy"},
          .holds_one_image = true,
          .recognizes = starts_as_npy,
          .open = open_container,
          .create = create_sink};
}

}  // namespace ag::storage::npy

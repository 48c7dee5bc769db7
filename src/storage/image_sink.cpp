#include "storage/image_sink.h"

#include <cstring>

#include "storage/one_image.h"

namespace ag::storage {
namespace {

constexpr std::string_view kImageAxes = "tczyx";

// Through doubles, which hold every value that a narrower type does.
void widen(Number from, const std::byte* values, Number to, std::byte* out, int64_t count) {
  std::vector<double> between(count);
  with_type(from, [&]<class T>(T /*kind*/) {
    std::transform(reinterpret_cast<const T*>(values), reinterpret_cast<const T*>(values) + count,
                   between.begin(), [](T value) { return static_cast<double>(value); });
  });
  with_type(to, [&]<class T>(T /*kind*/) {
    using Next = std::conditional_t<std::is_same_v<T, Half>, float, T>;
    std::ranges::transform(between, reinterpret_cast<T*>(out),
                           [](double value) { return static_cast<T>(static_cast<Next>(value)); });
  });
}

}  // namespace

ImageSink::ImageSink(const std::filesystem::path& path, Geometry geometry)
    : file_(path), geometry_(std::move(geometry)) {}

Shape ImageSink::for_all_axes(const Shape& numbers, int64_t absent) const {
  Shape all(kImageAxes.size(), absent);
  for (size_t d = 0; d < numbers.size(); ++d) all[kImageAxes.find(meaning_.axes[d])] = numbers[d];
  return all;
}

void ImageSink::add_chunked(const std::string& /*name*/, const ChunkedLayout& layout,
                            const ArrayMeaning& meaning) {
  if (!shape_.empty()) throw std::logic_error("a file of one image is given a second");
  layout_ = layout;
  meaning_ = meaning;
  shape_ = for_all_axes(layout.shape, 1);
  chunk_ = for_all_axes(layout.chunk, 1);
  chunks_left_ = BlockRange({Shape(shape_.size()), shape_}, chunk_).size();
  if (const size_t bytes = layout.padded_bytes(); bytes <= geometry_.memory) {
    held_ = std::make_unique_for_overwrite<std::byte[]>(bytes);
  } else {
    scratch_.emplace(OpenFile::Scratch{std::filesystem::absolute(file_.path()).parent_path()});
  }
}

void ImageSink::add_whole(const std::string& /*name*/, const Shape& /*shape*/, Number /*number*/,
                          const void* /*values*/) {
  throw std::logic_error("a file of one image takes it in chunks");
}

int64_t ImageSink::offset_of_chunk(const Shape& origin) const {
  int64_t index = 0;
  for (size_t d = 0; d < shape_.size(); ++d)
    index = index * ((shape_[d] - 1) / chunk_[d] + 1) + origin[d] / chunk_[d];
  return index * value_count(chunk_) * static_cast<int64_t>(size_of(layout_.number));
}

void ImageSink::write_chunk(size_t /*array*/, const Shape& origin, Bytes values) {
  const int64_t offset = offset_of_chunk(for_all_axes(origin, 0));
  if (scratch_) {
    scratch_->write(offset, values);
  } else {
    std::memcpy(&held_[offset], values.data(), values.size());
  }
  --chunks_left_;
}

void ImageSink::commit() {
  if (chunks_left_ != 0) throw std::logic_error("an image is committed without each of its chunks");
  write_file();
  held_.reset();
  scratch_.reset();
  file_.commit();
}

int64_t ImageSink::length(char axis) const { return shape_.at(kImageAxes.find(axis)); }

std::string ImageSink::mark() const { return output_mark(attributes_); }

void ImageSink::read(std::string_view order, const Region& region, Number number, std::byte* values) const {
  const auto value_bytes = static_cast<int64_t>(size_of(layout_.number));
  if (number != layout_.number) {
    std::vector<std::byte> own(value_count(region.count) * value_bytes);
    read(order, region, layout_.number, own.data());
    return widen(layout_.number, own.data(), number, values, value_count(region.count));
  }
  Region box = region;
  Shape strides = region.count;
  const Shape ordered_strides = dense_strides(region.count, value_bytes);
  for (size_t d = 0; d < kImageAxes.size(); ++d) {
    const size_t place = order.find(kImageAxes[d]);
    box.start[d] = region.start.at(place);
    box.count[d] = region.count[place];
    strides[d] = ordered_strides[place];
  }
  const Shape chunk_strides = dense_strides(chunk_, value_bytes);
  const BlockRange chunks(box, chunk_);
  std::vector<std::byte> fetched;
  for (int64_t i = 0; i < chunks.size(); ++i) {
    const Shape origin = chunks.origin(i);
    const Region part = chunks.part(origin);
    int64_t offset = offset_of_chunk(origin);
    int64_t span = value_bytes;
    std::byte* to = values;
    for (size_t d = 0; d < origin.size(); ++d) {
      offset += (part.start[d] - origin[d]) * chunk_strides[d];
      span += (part.count[d] - 1) * chunk_strides[d];
      to += (part.start[d] - box.start[d]) * strides[d];
    }
    if (scratch_) {
      fetched.resize(span);
      scratch_->read(offset, fetched);
    }
    copy_strided(scratch_ ? fetched.data() : &held_[offset], chunk_strides, to, strides, part.count, number);
  }
}

void ImageSink::stream(std::string_view order, Number number, const std::function<void(Bytes)>& take) const {
  constexpr int64_t kPieceValues = 1 << 19;
  Shape shape;
  for (const char axis : order) shape.push_back(length(axis));
  const size_t first_whole = shape.size() - (order.ends_with('c') ? 2 : 1);
  Shape piece(shape.size(), 1);
  for (size_t d = shape.size(); d-- > 0;) {
    piece[d] =
        d >= first_whole ? shape[d] : std::clamp<int64_t>(kPieceValues / value_count(piece), 1, shape[d]);
    if (piece[d] < shape[d]) break;
  }
  const BlockRange pieces({Shape(shape.size()), shape}, piece);
  std::vector<std::byte> values;
  for (int64_t i = 0; i < pieces.size(); ++i) {
    const Region region = pieces.part(pieces.origin(i));
    values.resize(value_count(region.count) * size_of(number));
    read(order, region, number, values.data());
    take(values);
  }
}

}  // namespace ag::storage

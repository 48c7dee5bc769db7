#include "storage/scans/dicom_frames.h"

#include "base/text.h"
#include "storage/open_file.h"
#include "storage/scans/scan.h"

namespace ag::storage::scans::dicom {
namespace {

[[noreturn]] void refuse_image(const File& file, std::string_view cause) {
  refuse("{}: {}", file.stamp.path().string(), cause);
}

Number number_of_pixels(const File& file) {
  const double bits = file.number_or(Tag::bits_allocated, 0);
  const bool is_signed = file.number_or(Tag::pixel_representation, 0) != 0;
  if (file.has_float_pixels) return bits == 64 ? Number::float64 : Number::float32;
  if (bits != 8 && bits != 16 && bits != 32)
    refuse_image(file, fmt::format("its BitsAllocated is {}, and only 8, 16 and 32 can be read", bits));
  const double stored = file.number_or(Tag::bits_stored, bits);
  if (stored < 1 || stored > bits || file.number_or(Tag::high_bit, 0) >= bits)
    refuse_image(file, "its BitsStored or HighBit does not fit its BitsAllocated");
  if (bits == 8) return is_signed ? Number::int8 : Number::uint8;
  if (bits == 16) return is_signed ? Number::int16 : Number::uint16;
  return is_signed ? Number::int32 : Number::uint32;
}

PixelFormat pixel_format_of(const File& file) {
  const std::string& colours = file.text(Tag::photometric_interpretation);
  const PixelFormat format{static_cast<int>(file.number_or(Tag::rows, 0)),
                           static_cast<int>(file.number_or(Tag::columns, 0)),
                           static_cast<int>(file.number_or(Tag::samples_per_pixel, 1)),
                           number_of_pixels(file), colours == "MONOCHROME1"};
  if (format.values() == 0) refuse_image(file, "it has no Rows or no Columns");
  const bool is_grey = colours.empty() || colours.starts_with("MONOCHROME");
  const bool is_compressed = file.syntax == File::Syntax::encapsulated;
  const bool is_colour = colours == "RGB" || (colours == "YBR_FULL" && format.number == Number::uint8) ||
                         (is_compressed && (colours == "YBR_RCT" || colours == "YBR_ICT")) ||
                         (is_compressed && colours == "YBR_FULL_422" && format.number == Number::uint8);
  if (format.samples != (is_grey ? 1 : 3) || (!is_grey && !is_colour)) {
    refuse_image(file, fmt::format("its pixels are {:.16} with {}, which cannot be read", colours,
                                   count_of(format.samples, "sample")));
  }
  if (!file.text(Tag::modality_lut).empty())
    refuse_image(file, "its values go through a lookup table, which is not read");
  if (file.text(Tag::image_type).find("MOSAIC") != std::string::npos)
    refuse_image(file, "it is a mosaic, with many slices side by side; convert it with dcm2niix");
  return format;
}

// A frame may take several fragments, of which the first starts as JPEG or JPEG 2000 does.
std::vector<std::vector<Stretch>> fragments_by_frame(const File& file, size_t count) {
  if (count == 1) return {file.pixels};
  const OpenFile bytes(file.stamp.path());
  const auto starts_frame = [&](const Stretch& fragment) {
    std::string start(4, 0);
    bytes.read(fragment.offset, std::as_writable_bytes(std::span(start)));
    return start.starts_with("\xFF\xD8\xFF") || start == "\xFF\x4F\xFF\x51";
  };
  std::vector<std::vector<Stretch>> frames;
  for (const Stretch& fragment : file.pixels) {
    if (frames.empty() || file.pixels.size() <= count || starts_frame(fragment)) frames.emplace_back();
    frames.back().push_back(fragment);
  }
  if (frames.size() != count)
    refuse_image(file, fmt::format("it should have {} frames, but holds {}", count, frames.size()));
  return frames;
}

std::vector<std::vector<Stretch>> pixels_by_frame(const File& file, const PixelFormat& format) {
  const double stated = file.number_or(Tag::number_of_frames, 1);
  if (stated < 0 || stated > INT32_MAX) refuse_image(file, "its NumberOfFrames is damaged");
  const auto count = std::max<int64_t>(static_cast<int64_t>(stated), 1);
  if (!file.per_frame.empty() && std::ssize(file.per_frame) != count)
    refuse_image(file,
                 fmt::format("it should have {} frames, but describes {}", count, file.per_frame.size()));
  if (file.syntax == File::Syntax::encapsulated) return fragments_by_frame(file, count);
  const auto [offset, size] = file.pixels.front();
  // A length is padded to an even one.
  if (size / format.bytes() < count || size > count * format.bytes() + 1) {
    refuse_image(file, fmt::format("it should have {} of {} bytes, but its pixels take {} bytes",
                                   count_of(count, "frame"), format.bytes(), size));
  }
  if (file.syntax == File::Syntax::deflated && count > 1)
    refuse_image(file, "it has several frames and is deflated as a whole; decompress it, as gdcmconv can");
  std::vector<std::vector<Stretch>> frames;
  for (int64_t i = 0; i < count; ++i) frames.push_back({{offset + i * format.bytes(), format.bytes()}});
  return frames;
}

// From the first frame along the normal, where a file has one position for all its frames. Empty if that is
// not known, as in a film.
std::vector<double> frame_offsets(const File& file, size_t count) {
  std::vector<double> offsets = file.numbers(Tag::grid_frame_offsets, 0, 0);
  if (count == 1 || (!file.per_frame.empty() && file.per_frame.front().contains(Tag::image_position)))
    return std::vector<double>(count);
  if (!offsets.empty()) return file.numbers(Tag::grid_frame_offsets, 0, count);
  const double step = file.text(Tag::frame_time).empty() ? file.number_or(Tag::spacing_between_slices, 0) : 0;
  // A gated SPECT has all slices of each phase of the heartbeat in turn.
  const double slices = file.number_or(Tag::number_of_slices, 0);
  if (step != 0 && slices > 0 && slices != static_cast<double>(count)) {
    refuse_image(
        file,
        fmt::format("its {} frames are not one volume, since its NumberOfSlices is {}; convert it to NIfTI",
                    count, slices));
  }
  for (size_t i = 0; i < count && step != 0; ++i) offsets.push_back(static_cast<double>(i) * step);
  return offsets;
}

std::optional<Plane> plane_of(const File& file, size_t frame, double offset) {
  const std::vector<double> at = file.numbers(Tag::image_position, frame, 3);
  const std::vector<double> cosines = file.numbers(Tag::image_orientation, frame, 6);
  if (at.empty() || cosines.empty()) return {};
  const Point row{cosines[0], cosines[1], cosines[2]};
  const Point column{cosines[3], cosines[4], cosines[5]};
  if (std::max({std::abs(dot(row, row) - 1), std::abs(dot(column, column) - 1), std::abs(dot(row, column))}) >
      0.02)
    refuse_image(file, "its ImageOrientationPatient is not two directions at a right angle");
  return Plane{difference({at[0], at[1], at[2]}, scaled(cross(row, column), -offset)), normalised(row),
               normalised(column)};
}

}  // namespace

std::string Frame::name() const {
  const std::string name = file->stamp.path().filename().string();
  return file->number_or(Tag::number_of_frames, 1) > 1 ? fmt::format("frame {} of {}", index + 1, name)
                                                       : name;
}

std::vector<Frame> frames_of(const std::shared_ptr<const File>& file) {
  if (file->text(Tag::modality) == "SEG")
    refuse_image(*file, "it is a DICOM segmentation, whose segments are not one volume; convert it to NIfTI");
  const PixelFormat format = pixel_format_of(*file);
  const std::vector<std::vector<Stretch>> pixels = pixels_by_frame(*file, format);
  const std::vector<double> offsets = frame_offsets(*file, pixels.size());
  std::vector<Frame> frames;
  for (size_t i = 0; i < pixels.size(); ++i) {
    Frame& frame = frames.emplace_back(Frame{file, i, pixels[i], format});
    if (!offsets.empty()) frame.plane = plane_of(*file, i, offsets[i] - offsets.front());
    const bool has_own = !file->text(Tag::pixel_spacing, i).empty();
    // The distance between rows comes first.
    const std::vector<double> spacing =
        file->numbers(has_own ? Tag::pixel_spacing : Tag::imager_pixel_spacing, i, 2);
    if (!spacing.empty()) frame.spacing = {std::abs(spacing[1]), std::abs(spacing[0])};
    frame.slope = file->number_or(Tag::dose_grid_scaling, file->number_or(Tag::rescale_slope, 1, i));
    frame.intercept = file->number_or(Tag::rescale_intercept, 0, i);
    if (frame.slope == 0) frame.slope = 1;  // as in NIfTI, writers use it for none
  }
  return frames;
}

}  // namespace ag::storage::scans::dicom

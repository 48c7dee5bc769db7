// The 2-D images in DICOM files, and how their pixels are stored.
#pragma once

#include <memory>

#include "storage/affine.h"
#include "storage/number_type.h"
#include "storage/scans/dicom_file.h"

namespace ag::storage::scans::dicom {

// What all frames of a volume share.
struct PixelFormat {
  bool operator==(const PixelFormat&) const = default;
  int64_t values() const { return int64_t{rows} * columns * samples; }
  int64_t bytes() const { return values() * static_cast<int64_t>(size_of(number)); }

  int rows = 0;
  int columns = 0;
  int samples = 1;
  Number number = Number::uint8;
  bool is_shown_inverted = false;  // MONOCHROME1
};

// In the patient's LPS coordinates, in mm.
struct Plane {
  Point position;   // of the first pixel
  Point along_row;  // these two have length 1
  Point along_column;
};

struct Frame {
  // "a.dcm", or "frame 3 of a.dcm"
  std::string name() const;

  std::shared_ptr<const File> file;
  size_t index = 0;
  std::vector<Stretch> pixels;
  PixelFormat format;
  std::optional<Plane> plane;
  std::array<double, 2> spacing{};  // along a row and along a column, or 0 if not stated
  double slope = 1;
  double intercept = 0;
};

// Refuses an image that contradicts itself, or whose pixels are of a kind that cannot be read.
std::vector<Frame> frames_of(const std::shared_ptr<const File>& file);

}  // namespace ag::storage::scans::dicom

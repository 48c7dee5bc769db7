// The elements of a DICOM file that an image's values and geometry depend on. No other is ever kept, so no
// detail of a patient can reach a model, a report or a prediction.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "storage/file_stamp.h"

namespace ag::storage::scans::dicom {

enum class Tag : uint32_t {
  media_sop_class = 0x0002'0002,
  transfer_syntax = 0x0002'0010,
  image_type = 0x0008'0008,
  sop_instance = 0x0008'0018,
  modality = 0x0008'0060,
  slice_thickness = 0x0018'0050,
  echo_time = 0x0018'0081,
  echo_number = 0x0018'0086,
  spacing_between_slices = 0x0018'0088,
  trigger_time = 0x0018'1060,
  frame_time = 0x0018'1063,
  imager_pixel_spacing = 0x0018'1164,
  effective_echo_time = 0x0018'9082,
  diffusion_b_value = 0x0018'9087,
  series_instance = 0x0020'000E,
  series_number = 0x0020'0011,
  acquisition_number = 0x0020'0012,
  instance_number = 0x0020'0013,
  image_position = 0x0020'0032,
  image_orientation = 0x0020'0037,
  temporal_position = 0x0020'0100,
  temporal_position_index = 0x0020'9128,
  cardiac_trigger_delay = 0x0020'9153,
  samples_per_pixel = 0x0028'0002,
  photometric_interpretation = 0x0028'0004,
  planar_configuration = 0x0028'0006,
  number_of_frames = 0x0028'0008,
  rows = 0x0028'0010,
  columns = 0x0028'0011,
  pixel_spacing = 0x0028'0030,
  bits_allocated = 0x0028'0100,
  bits_stored = 0x0028'0101,
  high_bit = 0x0028'0102,
  pixel_representation = 0x0028'0103,
  rescale_intercept = 0x0028'1052,
  rescale_slope = 0x0028'1053,
  modality_lut = 0x0028'3002,  // its descriptor
  number_of_slices = 0x0054'0081,
  frame_reference_time = 0x0054'1300,
  grid_frame_offsets = 0x3004'000C,
  dose_grid_scaling = 0x3004'000E,
};

// Values as DICOM writes them in text, with backslashes between them. Empty elements are left out.
using Elements = std::map<Tag, std::string>;

struct Stretch {
  int64_t offset = 0;
  int64_t size = 0;
};

struct File {
  enum class Syntax { plain, big_endian, deflated, encapsulated };

  // Of a frame's own functional groups, else the shared ones, else the file's. Empty if none has it.
  const std::string& text(Tag tag, size_t frame = 0) const;

  // Refuses if the element is there, but is not `count` numbers. A count of 0 takes any.
  std::vector<double> numbers(Tag tag, size_t frame, size_t count) const;
  double number_or(Tag tag, double absent, size_t frame = 0) const;

  FileStamp stamp;
  Syntax syntax = Syntax::plain;
  Elements elements;
  Elements shared;
  std::vector<Elements> per_frame;

  // One stretch, or the fragments of compressed frames. None for a file that is no image. In a deflated
  // file, offsets count the inflated bytes from `data_set` on.
  std::vector<Stretch> pixels;
  bool has_float_pixels = false;
  int64_t data_set = 0;
};

// By its first bytes.
bool is_dicom(const std::filesystem::path& path);

// Refuses a file that is truncated or malformed.
File read_file(const std::filesystem::path& path);

}  // namespace ag::storage::scans::dicom

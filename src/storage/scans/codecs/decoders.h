// Each decoder returns false if the codestream is damaged, or is not the picture that the frame describes.
#pragma once

#include <cstdint>
#include <cstring>

#include "storage/scans/dicom_codec.h"

namespace ag::storage::scans::dicom {

// Where the samples of a frame go. A codestream may have fewer bits than the frame sets aside.
struct Picture {
  bool is(unsigned rows, unsigned columns, unsigned samples, unsigned bits) const {
    return rows == frame.rows && columns == frame.columns && samples == frame.samples &&
           bits <= 8 * frame.sample_bytes;
  }

  // Sets `count` samples that lie `stride` apart.
  template <class Sample>
  void set(size_t first, size_t stride, const Sample* samples, size_t count) const {
    const auto set_as = [&]<class Stored>(Stored value) {
      for (size_t i = 0; i < count; ++i) {
        value = static_cast<Stored>(samples[i]);
        std::memcpy(&values[(first + i * stride) * sizeof value], &value, sizeof value);
      }
    };
    if (frame.sample_bytes == 1) return set_as(uint8_t{});
    frame.sample_bytes == 2 ? set_as(uint16_t{}) : set_as(uint32_t{});
  }

  const EncodedFrame& frame;
  std::span<std::byte> values;
};

// GDCM has a build of libjpeg, with its lossless mode, for each precision.
bool decode_jpeg_8(const Picture& picture);
bool decode_jpeg_12(const Picture& picture);
bool decode_jpeg_16(const Picture& picture);

}  // namespace ag::storage::scans::dicom

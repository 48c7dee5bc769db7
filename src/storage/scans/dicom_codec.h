// The codecs of compressed DICOM are in a module of their own, which most runs need not load.
#pragma once

#include <cstddef>
#include <span>

namespace ag::storage::scans::dicom {

enum class Codec { none, rle, jpeg, jpeg_ls, jpeg_2000 };

struct EncodedFrame {
  Codec codec;
  unsigned rows;
  unsigned columns;
  unsigned samples;
  size_t sample_bytes;
  std::span<const std::byte> bytes;
};

// Returns whether the frame filled `values` exactly. A pixel's samples lie together.
using DecodeFrame = bool(const EncodedFrame& frame, std::span<std::byte> values);
inline constexpr const char* kDecodeFrame = "anisogrid_decode_frame";

}  // namespace ag::storage::scans::dicom

// What the program needs of GDCM: the codecs of compressed DICOM. They are in a module of their own, since
// loading them would slow the start of every run.
#pragma once

#include <cstddef>
#include <span>

namespace ag::storage::scans::dicom {

struct EncodedFrame {
  const char* transfer_syntax;
  const char* photometric_interpretation;
  unsigned rows;
  unsigned columns;
  unsigned short samples;
  unsigned short bits_allocated;
  unsigned short bits_stored;
  bool is_signed;
  std::span<const std::byte> bytes;
};

// Returns whether the frame filled `values` exactly. A pixel's samples lie together.
using DecodeFrame = bool(const EncodedFrame& frame, std::span<std::byte> values);
inline constexpr const char* kDecodeFrame = "anisogrid_decode_frame";

}  // namespace ag::storage::scans::dicom

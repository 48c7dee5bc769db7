// The headers of NIfTI-1, which grew out of Analyze 7.5's, and of NIfTI-2.
#pragma once

#include "storage/scans/binary_header.h"
#include "storage/scans/scan_sink.h"

namespace ag::storage::scans {

// Slots have the specification's names.
struct NiftiLayout {
  size_t size;
  Slot dim;
  Slot pixdim;
  Slot datatype;  // and bitpix
  Slot vox_offset;
  Slot scl_slope;  // and scl_inter
  Slot xyzt_units;
  Slot toffset;
  Slot intent_code;
  Slot qform_code;  // and sform_code
  Slot quatern;     // b, c and d, and then qoffset
  Slot srow;
  size_t descrip;
  size_t magic;
};

inline constexpr Slot kSizeofHdr{0, Number::int32};
inline constexpr size_t kDescripSize = 80;

inline constexpr NiftiLayout kNifti1{.size = 348,
                                     .dim = {40, Number::int16},
                                     .pixdim = {76, Number::float32},
                                     .datatype = {70, Number::int16},
                                     .vox_offset = {108, Number::float32},
                                     .scl_slope = {112, Number::float32},
                                     .xyzt_units = {123, Number::uint8},
                                     .toffset = {136, Number::float32},
                                     .intent_code = {68, Number::int16},
                                     .qform_code = {252, Number::int16},
                                     .quatern = {256, Number::float32},
                                     .srow = {280, Number::float32},
                                     .descrip = 148,
                                     .magic = 344};

inline constexpr NiftiLayout kNifti2{.size = 540,
                                     .dim = {16, Number::int64},
                                     .pixdim = {104, Number::float64},
                                     .datatype = {12, Number::int16},
                                     .vox_offset = {168, Number::int64},
                                     .scl_slope = {176, Number::float64},
                                     .xyzt_units = {500, Number::int32},
                                     .toffset = {216, Number::float64},
                                     .intent_code = {504, Number::int32},
                                     .qform_code = {344, Number::int32},
                                     .quatern = {352, Number::float64},
                                     .srow = {400, Number::float64},
                                     .descrip = 240,
                                     .magic = 4};

// Four bytes that announce extensions lie between the header and the values of a single file.
inline constexpr size_t kExtenderSize = 4;

struct NiftiType {
  int code;
  Number number;
  int parts = 1;
  int colours = 1;
};

inline constexpr std::array<NiftiType, 14> kNiftiTypes{{{2, Number::uint8},
                                                        {4, Number::int16},
                                                        {8, Number::int32},
                                                        {16, Number::float32},
                                                        {64, Number::float64},
                                                        {256, Number::int8},
                                                        {512, Number::uint16},
                                                        {768, Number::uint32},
                                                        {1024, Number::int64},
                                                        {1280, Number::uint64},
                                                        {32, Number::float32, 2},
                                                        {1792, Number::float64, 2},
                                                        {128, Number::uint8, 1, 3},
                                                        {2304, Number::uint8, 1, 4}}};

// In micrometres, by the lowest three bits of xyzt_units. Where they name none, every reader takes mm.
inline constexpr std::array<double, 4> kNiftiUnits{kMillimetre, 1e6, kMillimetre, 1};
inline constexpr unsigned kSpaceUnitBits = 7;

struct NiftiHeader : BinaryHeader {
  const NiftiLayout& layout() const { return bytes.size() < kNifti2.size ? kNifti1 : kNifti2; }
  bool is_analyze() const { return !is_single() && text(layout().magic, 4) != magic('i'); }
  bool is_single() const { return text(layout().magic, 4) == magic('+'); }
  std::string magic(char kind) const { return {'n', kind, &layout() == &kNifti1 ? '1' : '2', 0}; }
};

std::unique_ptr<ArraySink> create_nifti(const std::filesystem::path& path, const Geometry& geometry);

}  // namespace ag::storage::scans

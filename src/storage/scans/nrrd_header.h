// The names that NRRD's header gives to types and spaces.
#pragma once

#include "storage/scans/scan_sink.h"

namespace ag::storage::scans {

// Each has all of its names, between commas. The first is the one to write.
inline constexpr std::array<std::pair<Number, std::string_view>, 10> kNrrdTypes{
    {{Number::int8, "int8,int8_t,signed char"},
     {Number::uint8, "uint8,uint8_t,uchar,unsigned char"},
     {Number::int16, "int16,int16_t,short,short int,signed short,signed short int"},
     {Number::uint16, "uint16,uint16_t,ushort,unsigned short,unsigned short int"},
     {Number::int32, "int32,int32_t,int,signed int"},
     {Number::uint32, "uint32,uint32_t,uint,unsigned int"},
     {Number::int64, "int64,int64_t,longlong,long long,long long int,signed long long,signed long long int"},
     {Number::uint64, "uint64,uint64_t,ulonglong,unsigned long long,unsigned long long int"},
     {Number::float32, "float"},
     {Number::float64, "double"}}};

struct NrrdSpace {
  // To RAS, or back from it.
  Affine turned(Affine affine) const {
    for (Point* point : {&affine.origin, &affine.steps[0], &affine.steps[1], &affine.steps[2]}) {
      for (int axis = 0; axis < 3; ++axis) (*point)[axis] = (*point)[axis] * signs[axis] + 0.0;
    }
    return affine;
  }

  std::string_view name;
  std::string_view abbreviation;  // only the anatomical ones have one
  Point signs{1, 1, 1};
};

inline constexpr std::array<NrrdSpace, 6> kNrrdSpaces{{{"left-posterior-superior", "lps", {-1, -1, 1}},
                                                       {"left-anterior-superior", "las", {-1, 1, 1}},
                                                       {"right-anterior-superior", "ras"},
                                                       {"scanner-xyz"},
                                                       {"3D-right-handed"},
                                                       {"3D-left-handed"}}};

std::unique_ptr<ArraySink> create_nrrd(const std::filesystem::path& path, const Geometry& geometry);

}  // namespace ag::storage::scans

// The header of MRC2014, with the additions of IMOD. Slots have the specification's names.
#pragma once

#include "storage/scans/binary_header.h"
#include "storage/scans/scan_sink.h"

namespace ag::storage::scans::mrc {

inline constexpr size_t kHeaderSize = 1024;
inline constexpr Slot kN{0, Number::int32};  // of columns, rows and sections, as the starts are
inline constexpr Slot kMode{12, Number::int32};
inline constexpr Slot kNStart{16, Number::int32};
inline constexpr Slot kM{28, Number::int32};  // of x, y and z, as the cell and the origin are
inline constexpr Slot kCellA{40, Number::float32};
inline constexpr Slot kCellB{52, Number::float32};
inline constexpr Slot kMapCrs{64, Number::int32};
inline constexpr Slot kDMin{76, Number::float32};  // and dmax and dmean
inline constexpr Slot kIspg{88, Number::int32};
inline constexpr Slot kNSymBt{92, Number::int32};
inline constexpr Slot kNVersion{108, Number::int32};
inline constexpr Slot kImodStamp{152, Number::int32};
inline constexpr Slot kImodFlags{156, Number::uint32};
inline constexpr Slot kOrigin{196, Number::float32};
inline constexpr size_t kMap = 208;
inline constexpr Slot kMachSt{212, Number::uint8};
inline constexpr Slot kRms{216, Number::float32};
inline constexpr Slot kNLabl{220, Number::int32};
inline constexpr size_t kLabels = 224;
inline constexpr size_t kLabelSize = 80;

inline constexpr double kImod = 1146047817;
inline constexpr double kAngstrom = 1e-4;  // in micrometres
inline constexpr int kVolumeStack = 401;   // the first space group that means one

struct Mode {
  int code;
  Number number;
  int parts = 1;
  int colours = 1;
};

inline constexpr std::array<Mode, 8> kModes{{{0, Number::int8},
                                             {1, Number::int16},
                                             {2, Number::float32},
                                             {6, Number::uint16},
                                             {12, Number::float16},
                                             {3, Number::int16, 2},
                                             {4, Number::float32, 2},
                                             {16, Number::uint8, 1, 3}}};

struct Header : BinaryHeader {};

std::unique_ptr<ArraySink> create(const std::filesystem::path& path, const Geometry& geometry);

}  // namespace ag::storage::scans::mrc

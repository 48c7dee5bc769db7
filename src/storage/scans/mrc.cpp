#include <numbers>

#include "storage/scans/data_files.h"
#include "storage/scans/formats.h"
#include "storage/scans/mrc_header.h"

namespace ag::storage::scans {
namespace mrc {
namespace {

// Old files have neither a signature nor a stamp of their byte order.
Header read_header(const Scan& scan) {
  constexpr double kBigEndianStamp = 0x11;
  constexpr double kLastMode = 101;
  Header header{{header_bytes(scan.path, kHeaderSize)}};
  header.swapped = header.get(kMachSt) == kBigEndianStamp;
  for (int attempt = 0; attempt < 2; ++attempt, header.swapped = !header.swapped) {
    bool is_plausible = header.get(kMode) >= 0 && header.get(kMode) <= kLastMode && header.get(kNSymBt) >= 0;
    for (int d = 0; d < 3; ++d)
      is_plausible &= header.get(kN, d) > 0 && std::abs(header.get(kMapCrs, d)) <= 3;
    if (is_plausible) return header;
  }
  scan.fail("it is not an MRC file, or its header is damaged");
}

// The specification's bytes are signed, but IMOD's and ITK's need not be.
bool has_unsigned_bytes(const Header& header) {
  if (header.get(kImodStamp) == kImod) return std::fmod(header.get(kImodFlags), 2) == 0;
  return header.get(kDMin) >= 0 && header.get(kDMin, 1) > INT8_MAX;
}

// Which of x, y and z the columns, the rows and the sections run along.
std::array<int, 3> axes_of(const Header& header, const Scan& scan) {
  constexpr std::array kUsual{0, 1, 2};
  std::array<int, 3> axes{};
  // IMOD marks rows that run from the top down with -2.
  for (int d = 0; d < 3; ++d) axes[d] = static_cast<int>(std::abs(header.get(kMapCrs, d))) - 1;
  if (axes == std::array{-1, -1, -1}) return kUsual;
  if (!std::ranges::is_permutation(axes, kUsual))
    scan.fail("its mapc, mapr and maps are {}, {} and {}, which do not name each axis once", axes[0] + 1,
              axes[1] + 1, axes[2] + 1);
  return axes;
}

// The directions of a crystal's cell, whose first edge is along x and whose second is in the plane of x and
// y.
std::array<Point, 3> cell_directions(const Header& header) {
  Point cosines{};
  for (int i = 0; i < 3; ++i) {
    const double degrees = header.get(kCellB, i);
    cosines[i] = degrees == 90 || degrees == 0 ? 0 : std::cos(degrees * std::numbers::pi / 180);
  }
  const auto [alpha, beta, gamma] = cosines;
  const double sine = std::sqrt(1 - gamma * gamma);
  const double y = (alpha - beta * gamma) / sine;
  return {Point{1, 0, 0}, Point{gamma, sine, 0}, Point{beta, y, std::sqrt(1 - beta * beta - y * y)}};
}

void place(const Header& header, const std::array<int, 3>& axes, Scan& scan) {
  Affine affine{.micrometres = scan.micrometres = kAngstrom};
  const std::array<Point, 3> directions = cell_directions(header);
  Point start{};
  for (int d = 0; d < 3; ++d) {
    const double step = header.get(kCellA, axes[d]) / header.get(kM, axes[d]);
    scan.steps[d] = std::isfinite(step) && step > 0 ? step : 0;
    affine.steps[d] = scaled(directions[axes[d]], scan.steps[d]);
    start[d] = header.get(kNStart, d);
  }
  if (std::ranges::count(scan.steps, 0) > 0) return;
  // Crystallographers give the first voxel's indices, and microscopists its position.
  const Point origin{header.get(kOrigin, 0), header.get(kOrigin, 1), header.get(kOrigin, 2)};
  affine.origin = origin != Point{} && std::isfinite(dot(origin, origin)) ? origin : affine.position(start);
  affine.is_default = is_unplaced(affine);
  scan.set_affine(affine, "its cell");
}

std::unique_ptr<const Container> open(const std::filesystem::path& path) {
  Scan scan(path);
  const Header header = read_header(scan);
  const auto* mode = std::ranges::find(kModes, header.get(kMode), &Mode::code);
  if (mode == kModes.end()) scan.fail("its mode, {}, is none that can be read", header.get(kMode));
  scan.type = {mode->code == 0 && has_unsigned_bytes(header) ? Number::uint8 : mode->number, mode->parts,
               header.swapped};

  const auto whole = [&](const Slot& slot, int index) {
    return static_cast<int64_t>(header.get(slot, index));
  };
  const int64_t sections = whole(kN, 2);
  const bool is_stack = whole(kIspg, 0) >= kVolumeStack && whole(kIspg, 0) < kVolumeStack + 230;
  const int64_t depth = is_stack ? whole(kM, 2) : sections;
  if (depth < 1 || sections % depth != 0)
    scan.fail("it is a stack of volumes of {} sections, but has {} in all", depth, sections);
  const std::array<int, 3> axes = axes_of(header, scan);
  if (mode->colours > 1) scan.add_dimension('c', mode->colours);
  for (int d = 0; d < 3; ++d) scan.add_dimension("xyz"[axes[d]], d < 2 ? whole(kN, d) : depth);
  scan.channels_may_be_time = sections > depth && mode->colours == 1;
  if (sections > depth) scan.add_dimension(scan.channels_may_be_time ? 'c' : 't', sections / depth);
  place(header, axes, scan);
  scan.storage = "MRC";
  scan.remarks = header.text(kLabels, kLabelSize);
  scan.header = header;
  set_data_files(scan, {.paths = {path},
                        .coding = is_gzip(path) ? DataFiles::Coding::gzip : DataFiles::Coding::raw,
                        .decoded_bytes = static_cast<int64_t>(kHeaderSize) + whole(kNSymBt, 0)});
  return container_of(std::move(scan));
}

bool has_signature(const std::filesystem::path& path) {
  const std::string start = start_of(path, kMap + 4);
  return start.size() == kMap + 4 && start.ends_with("MAP ");
}

}  // namespace
}  // namespace mrc

Format mrc_format() {
  const std::vector<std::string> extensions{".mrc", ".map", ".rec", ".mrc.gz", ".map.gz"};
  return {.name = "MRC",
          .a_file = "an MRC file",
          .extensions = extensions,
          .output_extensions = extensions,
          .holds_one_image = true,
          .recognizes = mrc::has_signature,
          .open = mrc::open,
          .create = mrc::create};
}

}  // namespace ag::storage::scans

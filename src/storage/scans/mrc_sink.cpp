#include "storage/scans/mrc_header.h"

namespace ag::storage::scans::mrc {
namespace {

class Sink final : public ScanSink {
 public:
  using ScanSink::ScanSink;

 private:
  void write_file() override {
    if (layout().number == Number::float64)
      refuse("{}: MRC has no float64; choose another `format`, or `dtype` float32", file().path().string());
    // Readers disagree on the sign of bytes, and there are no integers of more than 16 bits.
    const bool is_wide = size_of(layout().number) > 2;
    const Number number = layout().number == Number::uint8 ? Number::uint16
                          : is_wide                        ? Number::float32
                                                           : layout().number;
    Header header{{std::vector<std::byte>(kHeaderSize)}};
    header.set(kMode, 0, std::ranges::find(kModes, number, &Mode::number)->code);
    for (int d = 0; d < 3; ++d) header.set(kN, d, static_cast<double>(length("xyz"[d])));
    const auto* input = input_header<Header>();
    input ? copy_geometry(header, *input) : set_geometry(header);
    if (const int64_t volumes = length('t') * length('c'); volumes > 1) stack(header, volumes);
    set_statistics(header);
    header.set(kNVersion, 0, 20141);
    header.set_text(kMap, "MAP DD");  // with the stamp of a little-endian machine
    header.set(kNLabl, 0, 1);
    header.set_text(kLabels, fmt::format("{:80.80}", mark()));

    OutputStream out(file().partial(), file().path());
    if (is_named(".gz")) out.start_compression(Encoding::gzip, layout().compression.level);
    out.write(header.bytes);
    write_values(out, "tczyx", number);
    out.close();
  }

  static void copy_geometry(Header& header, const Header& input) {
    for (const Slot& slot : {kNStart, kM, kCellA, kCellB, kMapCrs, kOrigin})
      header.take(input, slot, slot, 3);
    header.set(kIspg, 0, input.get(kIspg) == 0 ? 0 : 1);
    // One of IMOD's flags gives the sign of the origin.
    if (input.get(kImodStamp) != kImod) return;
    for (const Slot& slot : {kImodStamp, kImodFlags}) header.take(input, slot, slot, 1);
  }

  // The format has no rotation, so an image that has one keeps only its spacing.
  void set_geometry(Header& header) const {
    const std::optional<Affine> stated = placement();
    const Affine affine = stated ? stated->in_unit(kAngstrom) : Affine();
    const bool is_upright = !affine.is_anatomical && is_unplaced({.steps = affine.steps});
    for (int d = 0; d < 3; ++d) {
      header.set(kM, d, header.get(kN, d));
      header.set(kCellA, d, stated ? affine.step_length(d) * header.get(kN, d) : 0);
      header.set(kCellB, d, 90);
      header.set(kMapCrs, d, d + 1);
      header.set(kOrigin, d, is_upright ? affine.origin[d] : 0);
    }
    header.set(kIspg, 0, is_2d() ? 0 : 1);
  }

  // Readers take mz for the sections of each volume.
  static void stack(Header& header, int64_t volumes) {
    const double depth = header.get(kN, 2);
    header.set(kCellA, 2, header.get(kCellA, 2) / std::max(header.get(kM, 2), 1.0) * depth);
    header.set(kM, 2, depth);
    header.set(kN, 2, depth * static_cast<double>(volumes));
    header.set(kIspg, 0, kVolumeStack);
  }

  // Viewers set their contrast by these.
  void set_statistics(Header& header) const {
    double least = INFINITY;
    double most = -INFINITY;
    double count = 0;
    double sum = 0;
    double squares = 0;
    stream("tczyx", Number::float64, [&](Bytes bytes) {
      for (const double value :
           std::span(reinterpret_cast<const double*>(bytes.data()), bytes.size() / sizeof(double))) {
        if (std::isnan(value)) continue;
        least = std::min(least, value);
        most = std::max(most, value);
        ++count;
        sum += value;
        squares += value * value;
      }
    });
    if (meaning().is_labels && std::max(-least, most) > 0x1p24)
      refuse("{}: MRC holds no label past 16,777,216; choose another `format`", file().path().string());
    if (count == 0) return;
    const double mean = sum / count;
    for (size_t i = 0; const double figure : {least, most, mean}) header.set(kDMin, i++, figure);
    header.set(kRms, 0, std::sqrt(std::max(squares / count - mean * mean, 0.0)));
  }
};

}  // namespace

std::unique_ptr<ArraySink> create(const std::filesystem::path& path, const Geometry& geometry) {
  return create_sink<Sink>(path, geometry);
}

}  // namespace ag::storage::scans::mrc

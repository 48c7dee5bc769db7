#include <fmt/ranges.h>

#include "base/text.h"
#include "base/units.h"
#include "storage/scans/data_files.h"
#include "storage/scans/formats.h"
#include "storage/scans/scan_sink.h"

namespace ag::storage::scans {
namespace {

// A LONG has 32 bits on every machine.
constexpr std::array<std::pair<Number, std::string_view>, 12> kMetaTypes{{{Number::int8, "MET_CHAR"},
                                                                          {Number::uint8, "MET_UCHAR"},
                                                                          {Number::int16, "MET_SHORT"},
                                                                          {Number::uint16, "MET_USHORT"},
                                                                          {Number::int32, "MET_INT"},
                                                                          {Number::uint32, "MET_UINT"},
                                                                          {Number::int32, "MET_LONG"},
                                                                          {Number::uint32, "MET_ULONG"},
                                                                          {Number::int64, "MET_LONG_LONG"},
                                                                          {Number::uint64, "MET_ULONG_LONG"},
                                                                          {Number::float32, "MET_FLOAT"},
                                                                          {Number::float64, "MET_DOUBLE"}}};
using MetaType = decltype(kMetaTypes)::value_type;

// The name of the data file ends the header.
TextFields read_meta_fields(LineReader& lines, const Scan& scan) {
  const std::map<std::string_view, std::string_view> synonyms{{"Position", "Offset"},
                                                              {"Origin", "Offset"},
                                                              {"Orientation", "TransformMatrix"},
                                                              {"Rotation", "TransformMatrix"}};
  TextFields fields(scan);
  while (!fields.has("ElementDataFile")) {
    const std::optional<std::string> line = lines.next();
    if (!line || line->find('\0') != std::string::npos)
      scan.fail("it is not a MetaImage file, or is truncated within its header");
    const size_t end = line->find_first_of("=:");
    if (end == std::string::npos) continue;
    std::string_view name = trimmed(std::string_view(*line).substr(0, end));
    if (synonyms.contains(name)) name = synonyms.at(name);
    const bool is_used =
        name.starts_with("Element") || name == "DimSize" || name == "Offset" || name == "TransformMatrix";
    if (!fields.add(name, line->substr(end + 1)) && is_used)
      scan.fail("its header gives the field \"{}\" twice", name);
  }
  return fields;
}

bool meta_flag(const TextFields& fields, std::string_view name, bool absent) {
  return fields.has(name) ? fields.text(name).find_first_of("Tt1") == 0 : absent;
}

// As in ITK, the coordinates are LPS, and AnatomicalOrientation counts for nothing.
void place_meta(const TextFields& fields, size_t rank, Scan& scan) {
  const size_t spatial = std::min<size_t>(rank, 3);
  if (const double unit = micrometres_in(fields.text_or("DistanceUnits", "")); unit > 0)
    scan.micrometres = unit;
  const char* sizes = fields.has("ElementSpacing") ? "ElementSpacing" : "ElementSize";
  const std::vector<double> spacing =
      fields.has(sizes) ? fields.numbers(sizes, rank) : std::vector(rank, 1.0);
  for (size_t i = 0; i < spatial && fields.has(sizes); ++i) scan.steps[i] = std::abs(spacing[i]);
  if (rank == 4) scan.time = {spacing[3], fields.has("Offset") ? fields.numbers("Offset", rank)[3] : 0};
  if (!fields.has("Offset") && !fields.has("TransformMatrix")) return;
  Affine affine{.micrometres = scan.micrometres, .is_anatomical = true};
  if (spatial < 3) affine.steps[2] = {};
  if (fields.has("Offset"))
    std::copy_n(fields.numbers("Offset", rank).begin(), spatial, affine.origin.begin());
  for (size_t i = 0; i < spatial; ++i) {
    if (fields.has("TransformMatrix"))
      std::copy_n(&fields.numbers("TransformMatrix", rank * rank)[i * rank], spatial,
                  affine.steps[i].begin());
    affine.steps[i] = scaled(normalised(affine.steps[i]), spacing[i]);
  }
  affine.is_default = is_unplaced(affine);
  scan.set_affine(affine.with_xy_negated(), "its ElementSpacing, TransformMatrix and Offset");
}

void find_meta_values(const TextFields& fields, LineReader& rest, Scan& scan) {
  using Coding = DataFiles::Coding;
  const std::string& name = fields.text("ElementDataFile");
  const bool is_local = lower_case(name) == "local";
  const int64_t header_size = fields.whole_number_or("HeaderSize", -1, 0);
  DataFiles files{.paths = {scan.path},
                  .coding = !meta_flag(fields, "BinaryData", true)       ? Coding::text
                            : meta_flag(fields, "CompressedData", false) ? Coding::zlib
                                                                         : Coding::raw,
                  .offset = header_size > 0 ? header_size
                            : is_local      ? rest.offset()
                                            : 0,
                  .is_at_end = header_size < 0};
  if (!is_local) files.paths = data_paths(scan, name, rest);
  if (files.coding == Coding::zlib && name.ends_with(".gz")) files.coding = Coding::gzip;
  set_data_files(scan, std::move(files));
}

std::unique_ptr<const Container> open_meta(const std::filesystem::path& path) {
  Scan scan(path);
  LineReader lines(path, 0);
  const TextFields fields = read_meta_fields(lines, scan);
  std::string_view type = fields.text("ElementType");
  if (type.ends_with("_ARRAY")) type.remove_suffix(std::string_view("_ARRAY").size());
  const auto* known = std::ranges::find(kMetaTypes, type, &MetaType::second);
  if (known == kMetaTypes.end()) fields.fail("ElementType", "a type of number, such as MET_SHORT");
  const bool is_big_endian =
      meta_flag(fields, "BinaryDataByteOrderMSB", meta_flag(fields, "ElementByteOrderMSB", false));
  scan.type = {.number = known->first, .swapped = is_big_endian};

  const size_t rank = fields.whole_numbers("NDims", 1, 2).front();
  if (rank > 4) fields.fail("NDims", "at most 4");
  const Shape sizes = fields.whole_numbers("DimSize", rank, 1);
  const int64_t channels = fields.whole_number_or("ElementNumberOfChannels", 1, 1);
  if (channels > 1) scan.add_dimension('c', channels);
  for (size_t d = 0; d < std::min<size_t>(rank, 3); ++d) scan.add_dimension("xyz"[d], sizes[d]);
  if (rank == 4 && sizes[3] > 1) {
    scan.channels_may_be_time = channels == 1;
    scan.add_dimension(scan.channels_may_be_time ? 'c' : 't', sizes[3]);
  }
  place_meta(fields, rank, scan);
  scan.storage = "MetaImage";
  scan.remarks = fields.text_or("Comment", "");
  find_meta_values(fields, lines, scan);
  return container_of(std::move(scan));
}

bool is_meta(const std::filesystem::path& path) {
  const std::string start = start_of(path, 32);
  return start.starts_with("ObjectType = Image") || start.starts_with("NDims = ");
}

class MetaSink final : public ScanSink {
 public:
  using ScanSink::ScanSink;

 private:
  void write_file() override {
    const Number number = without_half(layout().number);
    Shape sizes{length('x'), length('y'), length('z')};
    if (has_time()) sizes.push_back(length('t'));
    if (sizes.size() == 3 && is_flat()) sizes.pop_back();
    const std::string header = fmt::format(
        "ObjectType = Image\nNDims = {}\nComment = {}\n{}DimSize = {}\nElementNumberOfChannels = "
        "{}\nElementType = {}\n"
        "BinaryData = True\nBinaryDataByteOrderMSB = False\nCompressedData = {}\n",
        sizes.size(), mark(), geometry_fields(sizes.size()), fmt::join(sizes, " "), length('c'),
        std::ranges::find(kMetaTypes, number, &MetaType::first)->second, compresses() ? "True" : "False");

    // ITK needs the compressed size, for which the header leaves room.
    int64_t size = 0;
    const auto size_field = [&] {
      return compresses() ? fmt::format("CompressedDataSize = {:>15}\n", size) : "";
    };
    const auto write = [&](OutputStream& to) {
      const int64_t start = to.end_compression();
      if (compresses()) to.start_compression(Encoding::zlib, layout().compression.level);
      write_values(to, "tzyxc", number);
      size = to.end_compression() - start;
    };
    const bool is_local = !is_named(".mhd");
    const std::string data = is_local ? "LOCAL" : write_data_file(compresses() ? ".zraw" : ".raw", write);
    OutputStream out(file().partial(), file().path());
    out.write(fmt::format("{}{}ElementDataFile = {}\n", header, size_field(), data));
    if (is_local) write(out);
    const std::string field = size_field();
    out.overwrite(std::ssize(header), std::as_bytes(std::span(field)));
    out.close();
  }

  std::string geometry_fields(size_t rank) const {
    std::optional<Affine> affine = placement();
    if (!affine) return {};
    if (affine->micrometres != 1) affine = affine->in_unit(affine->micrometres < 1 ? 1 : kMillimetre);
    if (affine->is_anatomical) affine = affine->with_xy_negated();
    std::vector<double> spacing(rank, 1);
    std::vector<double> origin(rank);
    std::vector<double> matrix(rank * rank);
    matrix.back() = 1;
    if (const TimeAxis* time = time_axis())
      std::tie(spacing[3], origin[3]) = std::pair(time->step, time->origin);
    const size_t spatial = std::min<size_t>(rank, 3);
    for (size_t i = 0; i < spatial; ++i) {
      spacing[i] = affine->step_length(static_cast<int>(i));
      origin[i] = affine->origin[i];
      std::copy_n(normalised(affine->steps[i]).begin(), spatial, &matrix[i * rank]);
    }
    std::string fields = fmt::format("ElementSpacing = {:.15g}\n", fmt::join(spacing, " "));
    if (affine->micrometres == 1) fields += "DistanceUnits = um\n";
    if (geometry().affine)
      fields +=
          fmt::format("Offset = {}\nTransformMatrix = {}\n", fmt::join(origin, " "), fmt::join(matrix, " "));
    return fields;
  }
};

}  // namespace

Format metaimage_format() {
  return {.name = "MetaImage",
          .a_file = "a MetaImage file",
          .extensions = {".mha", ".mhd"},
          .output_extensions = {".mha", ".mhd"},
          .holds_one_image = true,
          .recognizes = is_meta,
          .open = open_meta,
          .create = create_sink<MetaSink>};
}

}  // namespace ag::storage::scans

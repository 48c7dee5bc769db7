#include "base/text.h"
#include "storage/scans/data_files.h"
#include "storage/scans/formats.h"
#include "storage/scans/nifti_header.h"

namespace ag::storage::scans {
namespace {

// The other file of a pair, either of which may be compressed. Empty if the name does not end in `own`.
std::filesystem::path partner_of(const std::filesystem::path& path, std::string_view own,
                                 const std::string& other) {
  std::filesystem::path base = path;
  if (lower_case(base.extension().string()) == ".gz") base.replace_extension();
  if (lower_case(base.extension().string()) != own) return {};
  std::string upper = other;
  std::ranges::transform(upper, upper.begin(), [](unsigned char letter) { return std::toupper(letter); });
  for (const std::string& extension : {other, other + ".gz", upper}) {
    std::error_code ignored;
    if (auto partner = std::filesystem::path(base).replace_extension(extension); exists(partner, ignored))
      return partner;
  }
  return base.replace_extension(other);
}

std::filesystem::path nifti_header_path(const std::filesystem::path& path) {
  const std::filesystem::path partner = partner_of(path, ".img", ".hdr");
  return partner.empty() ? path : partner;
}

NiftiHeader read_nifti_header(const std::filesystem::path& path) {
  NiftiHeader header{{header_bytes(path, kNifti1.size)}};
  for (const bool swapped : {false, true}) {
    header.swapped = swapped;
    if (header.get(kSizeofHdr) == kNifti2.size) header.bytes = header_bytes(path, kNifti2.size);
    if (header.get(kSizeofHdr) != static_cast<double>(header.bytes.size())) continue;
    if (!header.is_analyze() || (&header.layout() == &kNifti1 && !partner_of(path, ".hdr", ".img").empty()))
      return header;
  }
  refuse("{}: it is not a NIfTI file, or its header is damaged", path.string());
}

const NiftiType& nifti_type_of(const NiftiHeader& header, const Scan& scan) {
  const double code = header.get(header.layout().datatype);
  const auto* type = std::ranges::find(kNiftiTypes, code, &NiftiType::code);
  if (type == kNiftiTypes.end()) scan.fail("its datatype, {}, is none that can be read", code);
  const auto bits = static_cast<double>(8 * size_of(type->number) * type->parts * type->colours);
  if (const double bitpix = header.get(header.layout().datatype, 1); bitpix != bits && bitpix != 0)
    scan.fail("its header contradicts itself: datatype {} has {} bits, but bitpix is {}", code, bits, bitpix);
  return *type;
}

void add_nifti_dimensions(const NiftiHeader& header, int colours, Scan& scan) {
  const double rank = header.get(header.layout().dim);
  if (rank < 1 || rank > 7) scan.fail("its header is damaged, and gives it {} dimensions", rank);
  std::array<int64_t, 8> dim{1, 1, 1, 1, 1, 1, 1, 1};
  for (int d = 1; d <= rank; ++d) {
    const double length = header.get(header.layout().dim, d);
    // Some writers put 0 for a dimension that they do not use.
    if (length < (d <= 3 ? 1 : 0) || length > 0x1p53)
      scan.fail("its header is damaged, and gives dimension {} the length {}", d, length);
    dim[d] = std::max<int64_t>(static_cast<int64_t>(length), 1);
  }
  if (dim[6] > 1 || dim[7] > 1 || (dim[5] > 1 && colours > 1))
    scan.fail("it has more dimensions than space, time and channels");
  if (colours > 1) scan.add_dimension('c', colours);
  for (int d = 1; d <= std::clamp(rank, 2.0, 3.0); ++d) scan.add_dimension("xyz"[d - 1], dim[d]);
  scan.channels_may_be_time = dim[4] > 1 && dim[5] == 1 && colours == 1;
  if (dim[4] > 1) scan.add_dimension(scan.channels_may_be_time ? 'c' : 't', dim[4]);
  if (dim[5] > 1) scan.add_dimension('c', dim[5]);
}

Affine sform_of(const NiftiHeader& header) {
  Affine affine;
  for (int row = 0; row < 3; ++row) {
    for (int index = 0; index < 3; ++index)
      affine.steps[index][row] = header.get(header.layout().srow, 4 * row + index);
    affine.origin[row] = header.get(header.layout().srow, 4 * row + 3);
  }
  return affine;
}

Affine qform_of(const NiftiHeader& header, const Point& spacing) {
  const auto number = [&](int index) { return header.get(header.layout().quatern, index); };
  // The header leaves out a, whose square is the rest up to 1. In a half turn that is 0, or just below by
  // rounding. If it is far below, a is NaN, and the affine is refused.
  const double rest = 1 - number(0) * number(0) - number(1) * number(1) - number(2) * number(2);
  const bool is_half_turn = rest < 1e-7 && rest > -1e-3;
  const double a = is_half_turn ? 0 : std::sqrt(rest);
  const auto [b, c, d] =
      scaled({number(0), number(1), number(2)}, is_half_turn ? 1 / std::sqrt(1 - rest) : 1);
  const Point handedness{1, 1, header.get(header.layout().pixdim) < 0 ? -1.0 : 1.0};
  Affine affine{.steps = {Point{a * a + b * b - c * c - d * d, 2 * (b * c + a * d), 2 * (b * d - a * c)},
                          Point{2 * (b * c - a * d), a * a + c * c - b * b - d * d, 2 * (c * d + a * b)},
                          Point{2 * (b * d + a * c), 2 * (c * d - a * b), a * a + d * d - b * b - c * c}},
                .origin = {number(3), number(4), number(5)}};
  for (int i = 0; i < 3; ++i)
    affine.steps[i] = scaled(affine.steps[i], handedness[i] * (spacing[i] == 0 ? 1 : spacing[i]));
  return affine;
}

void place_nifti(const NiftiHeader& header, Scan& scan) {
  const NiftiLayout& layout = header.layout();
  for (int i = 0; i < 3; ++i) scan.steps[i] = std::abs(header.get(layout.pixdim, i + 1));
  if (header.is_analyze()) return;
  const unsigned unit = static_cast<int>(header.get(layout.xyzt_units)) & kSpaceUnitBits;
  scan.micrometres = kNiftiUnits[unit < kNiftiUnits.size() ? unit : 0];
  const bool has_qform = header.get(layout.qform_code) > 0;
  const bool has_sform = header.get(layout.qform_code, 1) > 0;
  if (!has_qform && !has_sform) return;
  const Affine qform = qform_of(header, scan.steps);
  Affine affine = has_sform ? sform_of(header) : qform;
  // The two may lead into different spaces, such as the scanner's and an atlas's, but none is a mirror image.
  const auto volume = [](const Affine& form) {
    return dot(cross(form.steps[0], form.steps[1]), form.steps[2]);
  };
  if (has_qform && volume(affine) * volume(qform) < 0) {
    scan.fail(
        "its qform and its sform are mirror images of each other, so left and right are not known; set the "
        "code of the wrong one to 0");
  }
  affine.micrometres = scan.micrometres;
  affine.is_anatomical = true;
  // As nibabel and as ITK save a bare array.
  affine.is_default = is_unplaced(affine) || is_unplaced(affine.with_xy_negated());
  // Scripts save an array with np.eye(4) and then call set_zooms(), which leaves the sform as it was.
  const bool is_placeholder = has_sform && affine.is_default && affine.step_length(0) == 1 &&
                              affine.step_length(1) == 1 && affine.step_length(2) == 1;
  for (int i = 0; i < 3 && is_placeholder; ++i) {
    if (std::isnormal(scan.steps[i])) affine.steps[i] = scaled(affine.steps[i], scan.steps[i]);
  }
  scan.set_affine(affine, has_sform ? "its sform" : "its qform");
}

void find_nifti_values(const NiftiHeader& header, const std::filesystem::path& header_path, Scan& scan) {
  const double offset = header.get(header.layout().vox_offset);
  if (!(offset >= 0 && offset <= 0x1p53) || offset != std::floor(offset))
    scan.fail("its header is damaged, and puts the values at byte {}", offset);
  DataFiles files{.paths = {header_path}, .decoded_bytes = static_cast<int64_t>(offset)};
  if (header.is_single()) {
    files.decoded_bytes = std::max<int64_t>(files.decoded_bytes, header.bytes.size() + kExtenderSize);
    if (is_gzip(header_path)) files.coding = DataFiles::Coding::gzip;
  } else {
    files.paths = {partner_of(header_path, ".hdr", ".img")};
    if (files.paths.front().empty()) scan.fail("it is the header of a pair, so its name should end in .hdr");
    // Raw values may start as gzip does.
    if (files.paths.front().extension() == ".gz") files.coding = DataFiles::Coding::gzip;
  }
  set_data_files(scan, std::move(files));
}

std::unique_ptr<const Container> open_nifti(const std::filesystem::path& path) {
  Scan scan(path);
  const std::filesystem::path header_path = nifti_header_path(path);
  if (header_path != path) scan.stamps.emplace_back(header_path);
  const NiftiHeader header = read_nifti_header(header_path);
  const NiftiLayout& layout = header.layout();
  const NiftiType& type = nifti_type_of(header, scan);
  scan.type = {type.number, type.parts, header.swapped};
  add_nifti_dimensions(header, type.colours, scan);
  // A slope of 0, or nibabel's NaN, means that the numbers stand for themselves.
  if (const double slope = header.get(layout.scl_slope);
      std::isfinite(slope) && slope != 0 && type.colours == 1) {
    scan.scale = slope;
    scan.offset = header.get(layout.scl_slope, 1);
    if (!std::isfinite(scan.offset))
      scan.fail("it has the slope {}, but its intercept is not a number", slope);
  }
  place_nifti(header, scan);
  scan.storage = header.is_analyze() ? "Analyze 7.5" : &layout == &kNifti1 ? "NIfTI-1" : "NIfTI-2";
  find_nifti_values(header, header_path, scan);
  scan.remarks = header.text(layout.descrip, kDescripSize);
  scan.header = header;
  return container_of(std::move(scan));
}

bool is_nifti(const std::filesystem::path& path) {
  return input_error_of([&] { read_nifti_header(nifti_header_path(path)); }).empty();
}

}  // namespace

Format nifti_format() {
  return {.name = "NIfTI",
          .a_file = "a NIfTI file",
          .extensions = {".nii.gz", ".nii", ".hdr", ".hdr.gz"},
          .output_extensions = {".nii.gz", ".nii", ".hdr"},
          .holds_one_image = true,
          .recognizes = is_nifti,
          .open = open_nifti,
          .create = create_nifti};
}

}  // namespace ag::storage::scans

#include "storage/scans/nifti_header.h"

namespace ag::storage::scans {
namespace {

// The b, c and d of the rotation that takes the coordinate axes to these, with a at least 0.
Point quaternion_of(const Point& i, const Point& j, const Point& k) {
  // Each row is the quaternion times one of its own parts. The one with the largest loses the least
  // precision.
  const std::array<std::array<double, 4>, 4> rows{
      {{1 + i[0] + j[1] + k[2], j[2] - k[1], k[0] - i[2], i[1] - j[0]},
       {j[2] - k[1], 1 + i[0] - j[1] - k[2], i[1] + j[0], k[0] + i[2]},
       {k[0] - i[2], i[1] + j[0], 1 - i[0] + j[1] - k[2], j[2] + k[1]},
       {i[1] - j[0], k[0] + i[2], j[2] + k[1], 1 - i[0] - j[1] + k[2]}}};
  int best = 0;
  for (int n = 1; n < 4; ++n) best = rows[n][n] > rows[best][best] ? n : best;
  const auto [a, b, c, d] = rows[best];
  return scaled({b, c, d}, (a < 0 ? -0.5 : 0.5) / std::sqrt(rows[best][best]));
}

// A qform has no shear, so after a tilted gantry it is right only within the first slice. It is still
// written, since ITK refuses a file that has only a sheared sform.
void set_forms(NiftiHeader& header, const Affine& affine) {
  constexpr int kScannerSpace = 1;
  const NiftiLayout& layout = header.layout();
  const Point i = normalised(affine.steps[0]);
  const Point k = normalised(cross(i, affine.steps[1]));
  const Point quaternion = quaternion_of(i, cross(k, i), k);
  header.set(layout.pixdim, 0, dot(k, affine.steps[2]) < 0 ? -1 : 1);
  for (int row = 0; row < 3; ++row) {
    header.set(layout.quatern, row, quaternion[row]);
    header.set(layout.quatern, 3 + row, affine.origin[row]);
    for (int index = 0; index < 3; ++index)
      header.set(layout.srow, 4 * row + index, affine.steps[index][row]);
    header.set(layout.srow, 4 * row + 3, affine.origin[row]);
  }
  for (const int form : {0, 1}) header.set(layout.qform_code, form, kScannerSpace);
}

class NiftiSink final : public ScanSink {
 public:
  using ScanSink::ScanSink;

 private:
  void write_file() override {
    const auto* input = input_header<NiftiHeader>();
    const bool is_pair = is_named(".hdr");
    const bool is_second = (input && &input->layout() == &kNifti2) ||
                           std::ranges::max(layout().shape) > std::numeric_limits<int16_t>::max();
    // Readers disagree on where an Analyze image lies, so only another one overlays it in all of them.
    const bool is_analyze = is_pair && !is_second && input && input->is_analyze();
    const Number number = is_analyze ? analyze_number() : without_half(layout().number);

    NiftiHeader header;
    header.bytes.resize((is_second ? kNifti2 : kNifti1).size + (is_pair ? 0 : kExtenderSize));
    describe_values(header, number);
    input ? copy_geometry(header, *input) : set_geometry(header);
    const NiftiLayout& slots = header.layout();
    header.set(kSizeofHdr, 0, static_cast<double>(slots.size));
    header.set(slots.vox_offset, 0, is_pair ? 0 : static_cast<double>(header.bytes.size()));
    header.set_text(slots.descrip, mark().substr(0, kDescripSize - 1));
    if (is_analyze) {
      copy_analyze_position(header, *input);
    } else {
      constexpr int kLabelIntent = 1002;
      header.set(slots.intent_code, 0, meaning().is_labels ? kLabelIntent : 0);
      header.set_text(slots.magic, header.magic(is_pair ? 'i' : '+') + (is_second ? "\r\n\032\n" : ""));
    }

    const auto write = [&](OutputStream& to) { write_values(to, "ctzyx", number); };
    OutputStream out(file().partial(), file().path());
    if (is_named(".gz")) out.start_compression(Encoding::gzip, layout().compression.level);
    out.write(header.bytes);
    is_pair ? void(write_data_file(".img", write)) : write(out);
    out.close();
  }

  Number analyze_number() const {
    switch (layout().number) {
      case Number::uint16: return Number::int32;
      case Number::uint32:
      case Number::int64: return Number::float64;
      default: return without_half(layout().number);
    }
  }

  void describe_values(NiftiHeader& header, Number number) const {
    const NiftiLayout& slots = header.layout();
    Shape dim{length('x'), length('y'), length('z')};
    if (has_time()) dim.push_back(length('t'));
    if (length('c') > 1) dim.push_back(length('c'));
    if (dim.size() == 3 && is_2d()) dim.pop_back();
    header.set(slots.dim, 0, static_cast<double>(dim.size()));
    dim.resize(7, 1);
    for (size_t d = 0; d < dim.size(); ++d) header.set(slots.dim, d + 1, static_cast<double>(dim[d]));
    for (size_t d = 0; d <= dim.size(); ++d) header.set(slots.pixdim, d, 1);
    header.set(slots.datatype, 0, std::ranges::find(kNiftiTypes, number, &NiftiType::number)->code);
    header.set(slots.datatype, 1, static_cast<double>(8 * size_of(number)));
    header.set(slots.scl_slope, 0, meaning().scale.value_or(1));
  }

  void copy_geometry(NiftiHeader& header, const NiftiHeader& input) const {
    const auto copy = [&](Slot NiftiLayout::*slot, size_t count) {
      header.take(input, input.layout().*slot, header.layout().*slot, count);
    };
    copy(&NiftiLayout::pixdim, has_time() ? 5 : 4);
    if (input.is_analyze()) return;
    copy(&NiftiLayout::qform_code, 2);
    copy(&NiftiLayout::quatern, 6);
    copy(&NiftiLayout::srow, 12);
    copy(&NiftiLayout::toffset, has_time() ? 1 : 0);
    const auto units = static_cast<uint8_t>(static_cast<int>(input.get(input.layout().xyzt_units)));
    header.set(header.layout().xyzt_units, 0, has_time() ? units : units & kSpaceUnitBits);
  }

  static void copy_analyze_position(NiftiHeader& header, const NiftiHeader& input) {
    constexpr Slot kOrient{252, Number::uint8};
    constexpr Slot kOriginator{253, Number::int16};  // where SPM keeps the voxel at the origin
    header.take(input, kOrient, kOrient, 1);
    header.take(input, kOriginator, kOriginator, 3);
  }

  // A form would claim to know left from right, so an image that is not anatomical gets only its spacing.
  void set_geometry(NiftiHeader& header) const {
    std::optional<Affine> affine = placement();
    if (!affine) return;
    const int unit = affine->micrometres <= 1 ? 3 : 2;
    affine = affine->in_unit(kNiftiUnits[unit]);
    header.set(header.layout().xyzt_units, 0, unit);
    for (int i = 0; i < 3; ++i) header.set(header.layout().pixdim, i + 1, affine->step_length(i));
    if (affine->is_anatomical) set_forms(header, *affine);
  }
};

}  // namespace

std::unique_ptr<ArraySink> create_nifti(const std::filesystem::path& path, const Geometry& geometry) {
  return create_sink<NiftiSink>(path, geometry);
}

}  // namespace ag::storage::scans

#include "storage/scans/scan_sink.h"

#include "base/text.h"

namespace ag::storage::scans {

std::optional<Affine> ScanSink::placement() const {
  std::optional<Affine> affine = geometry().affine;
  if (!affine && geometry().spacing) {
    const auto [z, y, x] = *geometry().spacing;
    // Viewers that ignore units overlay two files only if those are the same.
    const Scan* input = scan_of(geometry().input.get());
    const double likely = std::min({z, y, x}) < kMillimetre / 10 ? 1 : kMillimetre;
    const double unit = input ? input->micrometres : likely;
    affine = Affine{.steps = {Point{x / unit, 0, 0}, Point{0, y / unit, 0}, Point{0, 0, z / unit}},
                    .micrometres = unit};
  }
  return affine && unit_name(affine->micrometres).empty() ? affine->in_unit(1) : affine;
}

const TimeAxis* ScanSink::time_axis() const {
  const Scan* input = scan_of(geometry().input.get());
  return has_time() && input && input->time ? &*input->time : nullptr;
}

bool ScanSink::is_flat() const {
  const std::optional<Affine>& affine = geometry().affine;
  return is_2d() && (!affine || (affine->steps[0][2] == 0 && affine->steps[1][2] == 0));
}

bool ScanSink::is_named(std::string_view extension) const {
  return lower_case(file().path().filename().string()).ends_with(extension);
}

void ScanSink::write_values(OutputStream& out, std::string_view order, Number number) const {
  stream(order, number, [&](Bytes values) { out.write(values); });
}

std::string ScanSink::write_data_file(std::string_view extension,
                                      const std::function<void(OutputStream&)>& write) const {
  const std::filesystem::path path = std::filesystem::path(file().path()).replace_extension(extension);
  // Only the header shows that a file is a prediction, and so may be replaced.
  if (std::filesystem::exists(path) && !std::filesystem::exists(file().path()))
    refuse("{} would be replaced, but it belongs to no prediction; move it away", path.string());
  AtomicFile data(path);
  OutputStream out(data.partial(), path);
  write(out);
  out.close();
  data.commit();
  return path.filename().string();
}

}  // namespace ag::storage::scans

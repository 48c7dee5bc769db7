// What the writers of these formats share.
#pragma once

#include "storage/image_sink.h"
#include "storage/scans/scan.h"

namespace ag::storage::scans {

class ScanSink : public ImageSink {
 public:
  using ImageSink::ImageSink;

 protected:
  // Null unless the input is of the format that has this kind of header.
  template <class Header>
  const Header* input_header() const {
    const Scan* input = scan_of(geometry().input.get());
    return input ? std::any_cast<Header>(&input->header) : nullptr;
  }

  // The geometry's affine, or else one of just its spacing, or else nothing. Its unit has a name.
  std::optional<Affine> placement() const;

  // Null unless the output has time steps, and the input gives them coordinates.
  const TimeAxis* time_axis() const;

  // Whether the input is a 2-D image, and whether its plane is also that of the first two coordinates.
  bool is_2d() const { return length('z') == 1 && geometry().input_axes.find('z') == std::string::npos; }
  bool is_flat() const;

  bool has_time() const { return meaning().axes.starts_with('t'); }
  bool is_named(std::string_view extension) const;
  bool compresses() const { return layout().compression.level > 0; }

  // With the axes in that order, the slowest first.
  void write_values(OutputStream& out, std::string_view order, Number number) const;

  // Writes the file that holds the values of a detached header, and returns its name.
  std::string write_data_file(std::string_view extension,
                              const std::function<void(OutputStream&)>& write) const;
};

template <class Sink>
std::unique_ptr<ArraySink> create_sink(const std::filesystem::path& path, const Geometry& geometry) {
  return std::make_unique<Sink>(path, geometry);
}

// Most of these formats lack float16.
inline Number without_half(Number number) { return number == Number::float16 ? Number::float32 : number; }

}  // namespace ag::storage::scans

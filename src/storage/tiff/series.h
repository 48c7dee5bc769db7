// A series is an array that is made of planes. TIFF itself knows only pages; the first page's description may
// say which array they form.
#pragma once

#include <map>

#include "storage/tiff/calibration.h"

namespace ag::storage::tiff {

inline constexpr char kUnnamed = ' ';

struct Axis {
  bool operator==(const Axis&) const = default;

  char letter;  // t, c, z, y, x, kUnnamed, or whatever else the file calls it
  int64_t length;
  std::optional<PageAxis>
      of_page;             // if it runs within a page. After each page's worth, it goes on to the next
  int64_t plane_step = 0;  // how much further on among the planes that next page is
};

struct Series {
  // Sets the axes: these ones, along which the planes follow one another with the last fastest, and then the
  // page's own. Only y and x are kept if their length is 1.
  void lay_out(const std::vector<std::pair<char, int64_t>>& outer);

  // Refuses planes that cannot be read, or that differ in shape or type.
  void require_sound() const;

  const Page& page() const { return *planes.front().page; }
  Shape shape() const;

  std::string source;  // of the axes, for messages: "its OME-XML"
  std::string title;   // what the file calls it, if anything
  std::vector<std::shared_ptr<const File>> files;
  std::vector<Plane> planes;
  std::vector<Axis> axes;
  Calibration calibration;
  std::string ome_order;  // its DimensionOrder, if it is from an OME-TIFF
  std::string problem;    // why it cannot be read, where others of the file may be; else empty
};

// The names and values that a description holds.
using Properties = std::map<std::string, std::string>;

// At least one.
std::vector<Series> series_of(const std::shared_ptr<const File>& file);

// The planes of `count` pages that start with the first of these. If that is the only one, the others follow
// its values. `claimant` is what says that there are so many.
std::vector<Plane> planes_from(const File& file, std::span<const Page* const> pages, int64_t count,
                               std::string_view claimant);

// The product of some lengths that a description gives. Refuses any that are not positive, and too many
// planes.
int64_t plane_count(const File& file, const Shape& lengths, std::string_view claimant);

// The same series as time steps of one, if they are alike and have no t axis.
std::optional<Series> stacked(std::span<const Series> all);

}  // namespace ag::storage::tiff

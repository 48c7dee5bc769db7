// A TIFF file is a list of pages, each a 2-D image with its own tags.
#pragma once

#include <memory>
#include <optional>

#include "storage/file_stamp.h"
#include "storage/number_type.h"
#include "storage/shape.h"

namespace ag::storage::tiff {

inline constexpr int64_t kMostPages = 1 << 22;

// The dimensions of a page. A pixel's samples, such as red, green and blue, lie either in planes of their own
// or side by side. Only SGI's extension gives a page a depth.
enum PageAxis { kPlanar, kDepth, kRows, kColumns, kInterleaved, kPageAxes };

struct Page {
  int64_t samples() const { return shape[kPlanar] * shape[kInterleaved]; }
  int64_t bytes() const { return value_count(shape) * static_cast<int64_t>(type.bytes()); }
  bool is_like(const Page& other) const {
    return shape == other.shape && type.number == other.type.number && type.parts == other.type.parts;
  }

  // "512x512 of uint16"
  std::string describe() const;

  uint64_t directory = 0;  // where its tags are in the file
  Shape shape;
  Shape segment;  // the strip or tile that is decoded at a time
  NumberType type;
  int bits = 0;                        // of a stored value, which may be fewer than the type has
  std::optional<int64_t> dense_start;  // if its values lie in the file as they would in memory
  bool is_preview = false;             // a thumbnail, a level of a pyramid or a mask of transparency
  std::string description;             // only for the first page, or if it may start a series of tifffile's
  std::string storage;                 // "tiles of 256x256, LZW"
  std::string problem;                 // why its values cannot be read
};

// Pixels to a unit, or 0.
struct Resolution {
  double y = 0;
  double x = 0;
  std::string unit;  // "inch", "cm" or empty
};

// Which of its formats it is, by the words that Micro-Manager puts between TIFF's header and the first page.
// NDTiff's first version counts as a stack, since it has no file for its index.
enum class MicroManager { none, stack, ndtiff };

// The tags of a file's pages. It keeps no descriptor open, since a folder may have thousands of files.
struct File {
  // Refuses a file that is no TIFF, or is truncated.
  explicit File(const std::filesystem::path& file, int64_t most_pages = kMostPages);

  const std::filesystem::path& path() const { return stamp.path(); }
  const std::string& description() const { return pages.front().description; }

  // In order, without the previews.
  std::vector<const Page*> main_pages() const;

  FileStamp stamp;
  bool is_swapped = false;
  MicroManager micromanager = MicroManager::none;
  std::vector<Page> pages;

  // Of the first page.
  Resolution resolution;
  std::string software;
  int64_t metamorph_planes = 0;
};

// A page of a file, or one of the untagged ones that follow it in a stack that has tags for its first page
// only.
struct Plane {
  const File* file = nullptr;
  const Page* page = nullptr;
  int64_t following = 0;
};

bool starts_as_tiff(const std::filesystem::path& path);

}  // namespace ag::storage::tiff

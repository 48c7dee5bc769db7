// One image, as its header describes it.
#pragma once

#include <any>

#include "base/error.h"
#include "storage/container.h"
#include "storage/vectors.h"

namespace ag::storage::scans {

inline constexpr double kMillimetre = 1000;  // in micrometres

// Where time is a fourth coordinate, as in ITK.
struct TimeAxis {
  double step = 1;
  double origin = 0;
};

struct Scan {
  explicit Scan(const std::filesystem::path& file) : path(file), stamps{FileStamp(file)} {}

  // Headers list their dimensions from the fastest on, which is the order in which to call this.
  void add_dimension(char axis, int64_t length);

  // `origin` names the header's field, for the refusal of one that is not sound. A single slice may lack its
  // third step, and then gets its normal.
  void set_affine(Affine stated, std::string_view origin);

  template <class... Args>
  [[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) const {
    refuse("{}: {}", path.string(), fmt::format(format, std::forward<Args>(args)...));
  }

  std::filesystem::path path;
  std::vector<FileStamp> stamps;
  NumberType type;
  double scale = 1;
  double offset = 0;

  Shape shape;
  std::string axes;  // a letter for each dimension, or empty if the header leaves them open
  bool channels_may_be_time = false;

  std::optional<Affine> affine;
  Point steps{};  // without an affine: along the spatial dimensions from the fastest on, or 0 if not stated
  double micrometres = kMillimetre;  // in a unit of those
  std::optional<TimeAxis> time;

  std::string storage;  // for `inspect`
  std::string remarks;  // where the mark of a prediction would be
  std::any header;      // what a prediction in the same format copies
  std::function<std::unique_ptr<const BlockSource>(const Scan&, BlockCache&)> open_blocks;
};

std::unique_ptr<const Container> container_of(Scan scan);

// Null if the array is of no format in this folder.
const Scan* scan_of(const ArraySource* source);

// "mm", or nothing for a unit that headers have no name for.
std::string unit_name(double micrometres);

// Whether the steps run along the coordinates, and the origin is 0.
bool is_unplaced(const Affine& affine);

Point scaled(const Point& point, double factor);
Point difference(const Point& a, const Point& b);
Point normalised(const Point& point);

}  // namespace ag::storage::scans

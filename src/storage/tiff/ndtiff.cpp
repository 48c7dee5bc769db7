#include "storage/tiff/ndtiff.h"

#include <algorithm>
#include <cstring>
#include <nlohmann/json.hpp>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "storage/open_file.h"

namespace ag::storage::tiff {
namespace {

namespace fs = std::filesystem;

constexpr const char* kIndexName = "NDTiff.index";
constexpr std::array kPlaneAxes{"time", "z", "channel"};

struct IndexedImage {
  nlohmann::json axes = nlohmann::json::object();  // such as {"time": 0, "channel": "DAPI"}
  std::string file;
  int64_t values_start = 0;
  int bits = 0;
};

// Each entry is two texts with their lengths, and eight words. A data set that was not closed ends in zeros.
std::vector<IndexedImage> read_index(const File& file) {
  const fs::path path = file.path().parent_path() / kIndexName;
  if (std::error_code ignored; !fs::is_regular_file(path, ignored)) {
    refuse("{}: it is an NDTiff file, and the {} that says which page is which is not beside it",
           file.path().string(), kIndexName);
  }
  const int64_t size = FileStamp(path).size();
  const OpenFile index(path);
  int64_t next = 0;
  const auto take = [&](int64_t count) {
    if (count > size - next) refuse("{}: it is truncated or damaged", path.string());
    std::string bytes(count, 0);
    index.read(std::exchange(next, next + count), std::as_writable_bytes(std::span(bytes)));
    return bytes;
  };
  const auto word_of = [](const std::string& bytes, size_t number) {
    uint32_t word = 0;
    std::memcpy(&word, &bytes[number * sizeof word], sizeof word);
    return word;
  };
  const auto take_length = [&] { return word_of(take(sizeof(uint32_t)), 0); };
  std::vector<IndexedImage> images;
  while (next < size) {
    const uint32_t length = take_length();
    if (length == 0) break;
    IndexedImage& image = images.emplace_back();
    image.axes = nlohmann::json::parse(take(length), nullptr, false);
    image.file = take(take_length());
    const std::string words = take(8 * sizeof(uint32_t));
    image.values_start = word_of(words, 0);
    const uint32_t pixel_type = word_of(words, 3);
    image.bits = pixel_type == 0 || pixel_type == 2 ? 8 : 16;
    const auto is_place = [](const nlohmann::json& place) { return place.is_primitive(); };
    if (!image.axes.is_object() || !std::all_of(image.axes.begin(), image.axes.end(), is_place) ||
        image.file.find('/') != std::string::npos) {
      refuse("{}: its entry {} is damaged", path.string(), images.size());
    }
  }
  if (std::ranges::count(images, file.path().filename().string(), &IndexedImage::file) == 0) {
    refuse("{}: the {} beside it does not list it; if it was renamed, give it its old name",
           file.path().string(), kIndexName);
  }
  return images;
}

// The places along one axis. Numbers are sorted, and names are in the order in which they first occur.
class IndexedAxis {
 public:
  IndexedAxis(const char* name, std::span<const IndexedImage* const> images) : name_(name) {
    std::vector<nlohmann::json> places;
    for (const IndexedImage* image : images) {
      if (numbers_.try_emplace(place_of(*image), std::ssize(places)).second)
        places.push_back(place_of(*image));
    }
    if (!std::ranges::all_of(places, &nlohmann::json::is_number_integer)) return;
    // Unsigned, so that no difference overflows.
    std::set<uint64_t> steps;
    std::optional<uint64_t> last;
    int64_t count = 0;
    for (auto& [place, number] : numbers_) {
      number = count++;
      if (last) steps.insert(place.get<uint64_t>() - *last);
      last = place.get<uint64_t>();
    }
    is_even_ = steps.size() <= 1;
  }

  int64_t length() const { return std::ssize(numbers_); }
  int64_t number_of(const IndexedImage& image) const { return numbers_.at(place_of(image)); }
  bool is_even() const { return is_even_; }

 private:
  nlohmann::json place_of(const IndexedImage& image) const {
    return image.axes.value(name_, nlohmann::json());
  }

  const char* name_;
  std::map<nlohmann::json, int64_t> numbers_;
  bool is_even_ = true;
};

class IndexedFiles {
 public:
  explicit IndexedFiles(std::shared_ptr<const File> first) : first_(std::move(first)) {}

  // An image that was taken again replaces the earlier one.
  Series series_of(std::span<const IndexedImage* const> images) {
    const IndexedAxis times(kPlaneAxes[0], images);
    const IndexedAxis slices(kPlaneAxes[1], images);
    const IndexedAxis channels(kPlaneAxes[2], images);
    const Shape lengths{times.length(), slices.length(), channels.length()};
    Series series{.source = fmt::format("its {}", kIndexName),
                  .calibration = calibration_of(first_->resolution)};
    series.planes.resize(plane_count(*first_, lengths, series.source));
    std::set<std::string> names;
    for (const IndexedImage* image : images) {
      const int64_t frame = times.number_of(*image) * lengths[1] + slices.number_of(*image);
      series.planes[frame * lengths[2] + channels.number_of(*image)] = plane_of(*image);
      if (names.insert(image->file).second) series.files.push_back(parts_.at(image->file).file);
    }
    if (const auto absent = std::ranges::count(series.planes, nullptr, &Plane::page); absent > 0) {
      refuse(
          "{}: {} has {} of {} and {}, but no image for {} of those; convert the whole volumes to OME-TIFF",
          first_->path().string(), series.source, count_of(lengths[0], "time point"),
          count_of(lengths[1], "slice"), count_of(lengths[2], "channel"), absent);
    }
    if (!slices.is_even()) refuse("{}: by {}, slices are missing", first_->path().string(), series.source);
    series.lay_out({{'t', lengths[0]}, {'z', lengths[1]}, {'c', lengths[2]}});
    return series;
  }

 private:
  struct Part {
    std::shared_ptr<const File> file;
    std::map<int64_t, const Page*> pages;  // by where their values start
  };

  const Part& part_named(const std::string& name) {
    if (const auto known = parts_.find(name); known != parts_.end()) return known->second;
    const fs::path path = first_->path().parent_path() / name;
    if (std::error_code ignored; !fs::is_regular_file(path, ignored))
      refuse("{}: its part {} is missing", first_->path().string(), name);
    Part part{first_->path().filename() == name ? first_ : std::make_shared<const File>(path)};
    for (const Page& page : part.file->pages) {
      if (page.dense_start) part.pages[*page.dense_start] = &page;
    }
    return parts_[name] = std::move(part);
  }

  Plane plane_of(const IndexedImage& image) {
    const Part& part = part_named(image.file);
    const auto found = part.pages.find(image.values_start);
    if (found == part.pages.end() || found->second->bits != image.bits) {
      refuse("{}: by the {} beside it, it has an image of {} bits at byte {}, but its own tags show none",
             part.file->path().string(), kIndexName, image.bits, image.values_start);
    }
    return {part.file.get(), found->second};
  }

  std::shared_ptr<const File> first_;
  std::map<std::string, Part> parts_;
};

}  // namespace

std::vector<Series> ndtiff_series(const std::shared_ptr<const File>& file) {
  const std::vector<IndexedImage> index = read_index(*file);
  std::vector<std::pair<std::string, std::vector<const IndexedImage*>>> groups;
  std::map<std::string, size_t> places;
  for (const IndexedImage& image : index) {
    std::string title;
    for (const auto& [name, place] : image.axes.items()) {
      if (std::ranges::count(kPlaneAxes, name) > 0) continue;
      title += fmt::format("{}{} {}", title.empty() ? "" : ", ", name,
                           place.is_string() ? place.get<std::string>() : place.dump());
    }
    if (places.try_emplace(title, groups.size()).second) groups.emplace_back().first = title;
    groups[places.at(title)].second.push_back(&image);
  }
  IndexedFiles files(file);
  std::vector<Series> all(groups.size());
  for (size_t i = 0; i < groups.size(); ++i) {
    const std::string problem = input_error_of([&] { all[i] = files.series_of(groups[i].second); });
    all[i].problem = problem;
    all[i].title = groups[i].first;
  }
  return all;
}

std::vector<fs::path> ndtiff_parts(const File& file) {
  std::set<fs::path> parts;
  for (const IndexedImage& image : read_index(file)) parts.insert(file.path().parent_path() / image.file);
  return {parts.begin(), parts.end()};
}

}  // namespace ag::storage::tiff

#include "storage/tiff/series.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "storage/tiff/imagej.h"
#include "storage/tiff/ndtiff.h"
#include "storage/tiff/ome.h"
#include "storage/tiff/scanimage.h"
#include "storage/tiff/shaped.h"

namespace ag::storage::tiff {
namespace {

// Pages of each shape and type are a stack.
std::vector<Series> plain_series(const std::shared_ptr<const File>& file) {
  std::vector<Series> all;
  std::map<std::string, size_t> places;
  for (const Page* page : file->main_pages()) {
    const std::string kind = describe(page->shape) + describe(page->type);
    if (places.try_emplace(kind, all.size()).second)
      all.push_back(
          {.source = "its pages", .files = {file}, .calibration = calibration_of(file->resolution)});
    all[places.at(kind)].planes.push_back({file.get(), page});
  }
  if (file->metamorph_planes > 1) {
    constexpr std::string_view kClaimant = "its MetaMorph tag";
    all.front().planes = planes_from(*file, file->main_pages(),
                                     plane_count(*file, {file->metamorph_planes}, kClaimant), kClaimant);
  }
  for (Series& series : all) {
    const int64_t pages = std::ssize(series.planes);
    // A single page was split from such a stack.
    if (pages > 1 && is_scanimage(*file)) {
      lay_out_scanimage(*file, series);
    } else {
      series.lay_out({{file->software.starts_with("PerkinElmer-QPI") ? 'c' : kUnnamed, pages}});
    }
  }
  return all;
}

}  // namespace

void Series::lay_out(const std::vector<std::pair<char, int64_t>>& outer) {
  axes.clear();
  int64_t step = std::ssize(planes);
  for (const auto& [letter, length] : outer) {
    step /= length;
    if (length > 1) axes.push_back({letter, length, {}, step});
  }
  for (const PageAxis own : {kPlanar, kDepth, kRows, kColumns, kInterleaved}) {
    Axis axis{"czyxc"[own], page().shape[own], own};
    if (axis.length == 1 && own != kRows && own != kColumns) continue;
    // Channels of several samples each are all channels alike.
    if (const auto same = std::ranges::find(axes, axis.letter, &Axis::letter); same != axes.end()) {
      axis = {axis.letter, axis.length * same->length, own, same->plane_step};
      axes.erase(same);
    }
    axes.push_back(axis);
  }
}

void Series::require_sound() const {
  if (!problem.empty()) throw InputError(problem);
  const auto name_of = [&](const Plane& plane) {
    std::string file = plane.file->path().string();
    if (plane.file->pages.size() == 1) return file;
    return fmt::format("{}, page {}", file, plane.page - plane.file->pages.data() + 1);
  };
  for (const Plane& plane : planes) {
    if (!plane.page->problem.empty()) refuse("{}: {}", name_of(plane), plane.page->problem);
    if (!plane.page->is_like(page())) {
      refuse("{}: it is {}, but {} of the same stack is {}", name_of(plane), plane.page->describe(),
             name_of(planes.front()), page().describe());
    }
  }
}

Shape Series::shape() const {
  Shape lengths;
  for (const Axis& axis : axes) lengths.push_back(axis.length);
  return lengths;
}

std::vector<Series> series_of(const std::shared_ptr<const File>& file) {
  if (is_ome(file->description())) return ome_series(file);
  if (file->micromanager == MicroManager::ndtiff) return ndtiff_series(file);
  if (is_imagej(file->description())) return {imagej_series(file)};
  if (is_shaped(file->description())) return shaped_series(file);
  if (file->micromanager == MicroManager::stack && file->pages.size() > 1) {
    refuse(
        "{}: Micro-Manager saved it, but no description says which of its pages are slices, channels or time "
        "points; open it there, and save it as an image stack file",
        file->path().string());
  }
  return plain_series(file);
}

std::vector<Plane> planes_from(const File& file, std::span<const Page* const> pages, int64_t count,
                               std::string_view claimant) {
  const Page& first = *pages.front();
  std::vector<Plane> planes;
  if (pages.size() == 1 && first.dense_start) {
    if (const int64_t room = (file.stamp.size() - *first.dense_start) / first.bytes(); room < count) {
      refuse("{}: {} has {}, but the file has room for {}, so it is truncated or is a part of a larger one",
             file.path().string(), claimant, count_of(count, "page"), room);
    }
    for (int64_t i = 0; i < count; ++i) planes.push_back({&file, &first, i});
    return planes;
  }
  if (std::ssize(pages) != count) {
    refuse("{}: {} has {}, but the file has {}", file.path().string(), claimant, count_of(count, "page"),
           pages.size());
  }
  for (const Page* page : pages) planes.push_back({&file, page});
  return planes;
}

int64_t plane_count(const File& file, const Shape& lengths, std::string_view claimant) {
  int64_t count = 1;
  for (const int64_t length : lengths) {
    if (length < 1 || length > kMostPages / count) {
      refuse("{}: {} has {} pages, but there must be from 1 to {}", file.path().string(), claimant,
             describe(lengths), kMostPages);
    }
    count *= length;
  }
  return count;
}

std::optional<Series> stacked(std::span<const Series> all) {
  const Series& first = all.front();
  const auto is_alike = [&](const Series& other) {
    return other.problem.empty() && other.axes == first.axes && other.page().is_like(first.page()) &&
           other.calibration == first.calibration;
  };
  if (!std::ranges::all_of(all, is_alike) || std::ranges::count(first.axes, 't', &Axis::letter) > 0)
    return {};
  Series whole = first;
  whole.title.clear();
  for (const Series& other : all.subspan(1)) {
    whole.files.insert(whole.files.end(), other.files.begin(), other.files.end());
    whole.planes.insert(whole.planes.end(), other.planes.begin(), other.planes.end());
  }
  whole.axes.insert(whole.axes.begin(), {'t', std::ssize(all), {}, std::ssize(first.planes)});
  return whole;
}

}  // namespace ag::storage::tiff

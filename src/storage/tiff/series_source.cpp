#include "storage/tiff/series_source.h"

#include <fmt/format.h>

#include <set>

#include "base/text.h"
#include "storage/tiff/page_values.h"

namespace ag::storage::tiff {
namespace {

// Whole strips or tiles of any of the planes. Each block costs opening the file, so small ones are joined.
Shape block_of_pages(const Series& series) {
  constexpr int64_t kJoinedBytes = 256 << 10;
  const Page& page = series.page();
  Shape block = page.segment;
  for (const Plane& plane : series.planes)
    std::ranges::transform(block, plane.page->segment, block.begin(), std::ranges::max);
  std::ranges::transform(block, page.shape, block.begin(), std::ranges::min);
  for (const PageAxis axis : {kColumns, kRows}) {
    const int64_t room = kJoinedBytes / (value_count(block) * static_cast<int64_t>(page.type.bytes()));
    // Blocks of one size waste nothing past the page's edge.
    const int64_t segments = ceil_div(page.shape[axis], block[axis]);
    block[axis] = std::min(block[axis] * ceil_div(segments, ceil_div(segments, std::max<int64_t>(room, 1))),
                           page.shape[axis]);
  }
  return block;
}

Shape block_along_axes(const Series& series, const Shape& block_of_page) {
  Shape block;
  for (const Axis& axis : series.axes) block.push_back(axis.of_page ? block_of_page[*axis.of_page] : 1);
  return block;
}

std::vector<FileStamp> stamps_of(const Series& series) {
  std::vector<FileStamp> stamps;
  std::set<const File*> seen;
  for (const Plane& plane : series.planes) {
    if (seen.insert(plane.file).second) stamps.push_back(plane.file->stamp);
  }
  return stamps;
}

class SeriesBlocks final : public CachedBlocks {
 public:
  SeriesBlocks(const std::string& place, const std::shared_ptr<const Series>& series,
               const Shape& block_of_page, BlockCache& cache)
      : CachedBlocks(place, stamps_of(*series), series->page().type, block_along_axes(*series, block_of_page),
                     cache),
        series_(series),
        block_of_page_(block_of_page) {
    for (const Axis& axis : series->axes)
      page_.push_back(axis.of_page ? series->page().shape[*axis.of_page] : 1);
  }

  std::vector<FileStamp> stamps() const override { return stamps_of(*series_); }

  void require_unchanged(const Region& region) const override {
    if (series_->files.size() == 1) return series_->files.front()->stamp.require_unchanged();
    const BlockRange planes(region, page_);
    std::set<const File*> files;
    for (int64_t i = 0; i < planes.size(); ++i) files.insert(plane_at(planes.origin(i)).file);
    for (const File* file : files) file->stamp.require_unchanged();
  }

 private:
  const Plane& plane_at(const Shape& place) const {
    int64_t index = 0;
    for (size_t d = 0; d < place.size(); ++d) index += place[d] / page_[d] * series_->axes[d].plane_step;
    return series_->planes[index];
  }

  void load(const Shape& origin, std::span<std::byte> values) const override {
    Shape in_page(kPageAxes);
    for (size_t d = 0; d < origin.size(); ++d) {
      if (const std::optional<PageAxis> own = series_->axes[d].of_page) in_page[*own] = origin[d] % page_[d];
    }
    read_block(plane_at(origin), in_page, block_of_page_, values);
  }

  std::shared_ptr<const Series> series_;
  Shape block_of_page_;
  Shape page_;  // a page's lengths along the array's axes
};

}  // namespace

SeriesSource::SeriesSource(std::string place, std::shared_ptr<const Series> series)
    : place_(std::move(place)), series_(std::move(series)), shape_(series_->shape()) {
  series_->require_sound();
}

std::unique_ptr<const BlockSource> SeriesSource::open_blocks(BlockCache& cache) const {
  return std::make_unique<SeriesBlocks>(place_, series_, block_of_pages(*series_), cache);
}

std::string SeriesSource::describe_storage() const {
  std::string text = count_of(series_->planes.size(), "page");
  if (const size_t files = stamps_of(*series_).size(); files > 1) text += " in " + count_of(files, "file");
  text += ", " + series_->page().storage;
  const Calibration& sizes = series_->calibration;
  for (const Step* step : {&sizes.x, &sizes.y, &sizes.z}) {
    if (step->size > 0 && !step->unit.empty() && step->micrometres() == 0)
      return fmt::format("{}; its unit \"{}\" is no known length", text, step->unit);
  }
  return text;
}

// Pages that a file calls frames or channels are often slices, so they too carry the spacing, for data.axes.
AxisTags SeriesSource::axis_tags() const {
  const Calibration& sizes = series_->calibration;
  AxisTags tags{.origin = series_->source};
  for (const Axis& axis : series_->axes) {
    const bool is_named = std::string_view("zyx").find(axis.letter) != std::string_view::npos;
    const Step& step = (is_named ? axis.letter == 'x' : axis.of_page == kColumns) ? sizes.x
                       : (is_named ? axis.letter == 'y' : axis.of_page == kRows)  ? sizes.y
                                                                                  : sizes.z;
    tags.tags.push_back({axis.letter == kUnnamed ? "" : std::string(1, axis.letter), step.micrometres()});
  }
  return tags;
}

// The pages of an array without names of axes may be any two of its dimensions, such as x and the channels.
std::vector<double> SeriesSource::voxel_size() const {
  if (std::ranges::any_of(series_->axes, [](const Axis& axis) { return axis.letter != kUnnamed; })) return {};
  const Calibration& sizes = series_->calibration;
  if (sizes.y.micrometres() == 0 || sizes.x.micrometres() == 0) return {};
  if (sizes.z.micrometres() == 0) return {sizes.y.micrometres(), sizes.x.micrometres()};
  return {sizes.z.micrometres(), sizes.y.micrometres(), sizes.x.micrometres()};
}

std::string SeriesSource::objection_to_default_order() const {
  constexpr int64_t kFewChannels = 4;
  if (shape_[1] > kFewChannels || shape_[0] <= shape_[1]) return {};
  return R"(its channels could come first ("czyx") or, as ImageJ has them, second ("zcyx"))";
}

}  // namespace ag::storage::tiff

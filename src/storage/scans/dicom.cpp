// Which files make a DICOM volume.
#include <fmt/ranges.h>

#include <set>

#include "base/text.h"
#include "storage/one_image.h"
#include "storage/scans/dicom_pixels.h"
#include "storage/scans/dicom_stack.h"
#include "storage/scans/formats.h"
#include "storage/scans/text_header.h"

namespace ag::storage::scans {
namespace dicom {
namespace {

using Files = std::vector<std::shared_ptr<const File>>;

constexpr std::array kExtensions{".dcm", ".dicom", ".ima"};

bool is_named_as_dicom(const std::filesystem::path& path) {
  return std::ranges::count(kExtensions, lower_case(path.extension().string())) > 0;
}

bool is_dicom_file(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored) && is_dicom(path);
}

File read_checked(const std::filesystem::path& path) {
  if (!is_dicom(path)) refuse("{}: it is not a DICOM file, or is truncated", path.string());
  File file = read_file(path);
  if (file.pixels.empty() && !file.text(Tag::bits_allocated).empty())
    refuse("{}: it is truncated, and ends before its pixels", path.string());
  return file;
}

bool is_localiser(const File& file) {
  return file.text(Tag::image_type).find("LOCALIZER") != std::string::npos;
}
bool is_single_frame(const File& file) { return file.number_or(Tag::number_of_frames, 1) <= 1; }

Files images_in(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> paths = series_candidates(folder);
  std::ranges::sort(paths);
  Files images;
  std::map<std::string, std::filesystem::path> without_pixels;
  for (const std::filesystem::path& path : paths) {
    if (!is_named_as_dicom(path) && !is_dicom_file(path)) continue;
    const auto file = std::make_shared<const File>(read_checked(path));
    file->pixels.empty() ? void(without_pixels[file->text(Tag::media_sop_class)] = path)
                         : images.push_back(file);
  }
  // A file that was cut between two elements differs from a report or a plan only by its class.
  for (const auto& image : images) {
    const std::string& kind = image->text(Tag::media_sop_class);
    if (!kind.empty() && without_pixels.contains(kind))
      refuse("{}: it is truncated, and ends before its pixels", without_pixels.at(kind).string());
  }
  return images;
}

// Unless that would leave none.
void drop(Files& files, const std::function<bool(const File&)>& is_aside) {
  const auto matches = [&](const auto& file) { return is_aside(*file); };
  if (!std::ranges::all_of(files, matches)) std::erase_if(files, matches);
}

// Exports often hold a file twice.
void drop_copies(Files& files) {
  std::map<std::tuple<std::string, std::string, std::string, int64_t>, std::filesystem::path> seen;
  std::erase_if(files, [&](const auto& file) {
    const int64_t size = file->stamp.size();
    const auto [first, is_new] =
        seen.emplace(std::tuple(file->text(Tag::sop_instance), file->text(Tag::instance_number),
                                file->text(Tag::image_position), size),
                     file->stamp.path());
    return !is_new && start_of(first->second, size) == start_of(file->stamp.path(), size);
  });
}

// Leaves out what scanners and planning systems store beside a series.
Files series_in(const Scan& scan) {
  Files files = images_in(scan.path);
  if (files.empty()) scan.fail("it holds no DICOM image");
  drop(files, is_localiser);
  drop(files, [](const File& file) {
    return file.text(Tag::modality) == "SEG" || file.text(Tag::modality) == "RTDOSE";
  });
  std::set<std::string> placed;
  for (const auto& file : files) {
    if (!file->text(Tag::image_position).empty()) placed.insert(file->text(Tag::series_instance));
  }
  drop(files, [&](const File& file) { return !placed.contains(file.text(Tag::series_instance)); });
  drop_copies(files);

  // Anonymisers may blank the identifier.
  std::map<std::pair<std::string, std::string>, Files> series;
  for (const auto& file : files) {
    const std::string& uid = file->text(Tag::series_instance);
    series[{uid, uid.empty() ? file->text(Tag::series_number) : ""}].push_back(file);
  }
  if (series.size() == 1) return files;
  std::vector<std::string> names;
  names.reserve(series.size());
  for (const auto& [key, members] : series)
    names.push_back(fmt::format("{} with {}", count_of(members.size(), "file"),
                                members[0]->stamp.path().filename().string()));
  std::ranges::sort(names);
  scan.fail("it holds {} DICOM series ({}); put each in a folder of its own", series.size(),
            list_some(names));
}

// A shell expands "series/*" to the slices, which would otherwise each be taken for a volume. Any few files
// of the folder show whether it holds a series.
void require_whole_volume(const File& file, const Scan& scan) {
  constexpr int kMostCompared = 8;
  if (!is_single_frame(file) || is_localiser(file)) return;
  const std::filesystem::path folder = std::filesystem::absolute(scan.path).parent_path();
  std::error_code ignored;
  for (int compared = 0; const auto& entry : std::filesystem::directory_iterator(folder, ignored)) {
    bool is_sibling = false;
    input_error_of([&] {
      if (!is_dicom_file(entry.path())) return;
      ++compared;
      const File other = read_file(entry.path());
      const auto agrees = [&](Tag tag) { return other.text(tag) == file.text(tag); };
      is_sibling =
          agrees(Tag::series_instance) && agrees(Tag::image_orientation) && !agrees(Tag::image_position);
    });
    if (is_sibling) scan.fail("it is one slice of a DICOM series; give its folder instead");
    if (compared == kMostCompared) return;
  }
}

std::unique_ptr<const Container> open(const std::filesystem::path& path) {
  Scan scan(path);
  Files files;
  if (std::error_code ignored; std::filesystem::is_directory(path, ignored)) {
    files = series_in(scan);
  } else {
    files = {std::make_shared<const File>(read_checked(path))};
    if (files[0]->pixels.empty()) scan.fail("it is a DICOM file without an image, or is truncated");
    require_whole_volume(*files[0], scan);
  }
  std::vector<Frame> frames;
  scan.stamps.clear();
  for (const auto& file : files) {
    std::ranges::move(frames_of(file), std::back_inserter(frames));
    scan.stamps.push_back(file->stamp);
  }
  stack_frames(frames, scan);
  set_pixels(scan, std::move(frames));
  return container_of(std::move(scan));
}

// Two slices make a series. Files of several frames are volumes by themselves, unless no name would reveal
// them.
bool holds_series(const std::filesystem::path& folder) {
  const std::vector<std::filesystem::path> paths = series_candidates(folder);
  size_t found = 0;
  int images = 0;
  int slices = 0;
  for (const std::filesystem::path& path : paths) {
    bool is_image = false;
    bool is_slice = false;
    // A damaged file is reported when it is read.
    input_error_of([&] {
      if (!is_dicom_file(path)) return;
      ++found;
      is_image = true;
      const File file = read_file(path);
      is_image = !file.pixels.empty();
      is_slice = is_image && is_single_frame(file) && !is_localiser(file);
    });
    images += is_image ? 1 : 0;
    if (is_slice && ++slices == 2) return true;
  }
  return images > 0 && 2 * found >= paths.size() && std::ranges::none_of(paths, is_named_as_dicom);
}

}  // namespace
}  // namespace dicom

Format dicom_format() {
  return {.name = "DICOM",
          .a_file = "a DICOM file",
          .library = AG_DICOM_CODECS,
          .extensions = {dicom::kExtensions.begin(), dicom::kExtensions.end()},
          .predicted_as = "NIfTI",
          .holds_one_image = true,
          .recognizes = dicom::is_dicom,
          .claims_folder = dicom::holds_series,
          .open = dicom::open};
}

}  // namespace ag::storage::scans

#include "storage/tiff/format.h"

#include <tiffio.h>

#include "base/error.h"
#include "base/text.h"
#include "storage/one_image.h"
#include "storage/tiff/ndtiff.h"
#include "storage/tiff/ome.h"
#include "storage/tiff/series_source.h"
#include "storage/tiff/slices.h"
#include "storage/tiff/stack_sink.h"

namespace ag::storage::tiff {
namespace {

namespace fs = std::filesystem;

constexpr std::array kExtensions{".tif", ".tiff", ".btf", ".tf2", ".tf8"};

// A file of several series, none of which is read unless it is named.
class SeriesContainer final : public Container {
 public:
  SeriesContainer(fs::path path, std::vector<Series> all) : path_(std::move(path)) {
    if (std::optional<Series> whole = stacked(all))
      by_name_[kAll] = std::make_shared<const Series>(std::move(*whole));
    for (Series& series : all) {
      names_.push_back(fmt::format("series_{}", names_.size()));
      by_name_[names_.back()] = std::make_shared<const Series>(std::move(series));
    }
  }

  const fs::path& path() const override { return path_; }
  std::vector<std::string> names() const override { return names_; }
  bool has(const std::string& name) const override { return by_name_.contains(bare(name)); }

  std::shared_ptr<const ArraySource> open(const std::string& name, const std::string& key) const override {
    if (!has(name)) ask_for_name(key.empty() ? "data.input" : key);
    return std::make_shared<SeriesSource>(path_.string() + ":/" + bare(name), by_name_.at(bare(name)));
  }

  // Else the only stack would be taken for the input, beside any number of single pages.
  std::vector<std::string> names_for(const std::string& key,
                                     std::vector<std::string> configured) const override {
    if (key == "data.input" && configured.size() == 1 && !has(configured.front()) &&
        configured.front().find_first_of("{:") == std::string::npos) {
      ask_for_name(key);
    }
    return configured;
  }

 private:
  static constexpr const char* kAll = "all";

  static std::string bare(const std::string& name) { return name.substr(name.starts_with('/') ? 1 : 0); }

  [[noreturn]] void ask_for_name(const std::string& key) const {
    std::vector<std::string> choices;
    for (const std::string& name : names_) {
      const Series& series = *by_name_.at(name);
      choices.push_back(fmt::format("{} ({}{})", name,
                                    series.title.empty() ? "" : '"' + series.title + "\", ",
                                    series.problem.empty() ? describe(series.shape()) : "unreadable"));
    }
    refuse("{}: it has {} series: {}. Set {} to one of those names{}", path_.string(), names_.size(),
           list_some(choices), key,
           has(kAll) ? fmt::format(", or to \"{}\" for a volume from each", kAll) : "");
  }

  fs::path path_;
  std::vector<std::string> names_;
  std::map<std::string, std::shared_ptr<const Series>> by_name_;
};

std::vector<fs::path> tiff_files_in(const fs::path& folder) {
  std::vector<fs::path> files = series_candidates(folder);
  std::erase_if(files, [](const fs::path& file) {
    return std::ranges::count(kExtensions, lower_case(file.extension().string())) == 0;
  });
  return files;
}

std::unique_ptr<const Container> open_container(const fs::path& path) {
  const auto one_image = [&](Series series, const std::string& remarks) {
    const auto shared = std::make_shared<const Series>(std::move(series));
    return std::make_unique<OneImageContainer>(path, std::make_shared<SeriesSource>(path.string(), shared),
                                               remarks);
  };
  if (std::error_code ignored; fs::is_directory(path, ignored))
    return one_image(series_of_slices(path, tiff_files_in(path)), "");
  const auto file = std::make_shared<const File>(path);
  std::vector<Series> all = series_of(file);
  if (all.size() == 1) return one_image(std::move(all.front()), file->software);
  return std::make_unique<SeriesContainer>(path, std::move(all));
}

std::vector<fs::path> parts_of(const fs::path& path) {
  const File file(path, 1);
  if (is_ome(file.description())) return ome_parts(file);
  return file.micromanager == MicroManager::ndtiff ? ndtiff_parts(file) : std::vector{path};
}

std::string library_version() {
  const std::string_view text = TIFFGetVersion();
  const std::string_view line = text.substr(0, text.find('\n'));
  return fmt::format("libtiff {}", line.substr(line.rfind(' ') + 1));
}

}  // namespace

Format format() {
  std::vector<std::string> extensions(kExtensions.begin(), kExtensions.end());
  for (const std::string extension : kExtensions) extensions.push_back(".ome" + extension);
  return {.name = "TIFF",
          .a_file = "a TIFF file",
          .library = library_version(),
          .extensions = extensions,
          .output_extensions = {".tif", ".tiff", ".ome.tif", ".ome.tiff"},
          .holds_one_image = true,
          .recognizes = starts_as_tiff,
          .claims_folder = [](const fs::path& folder) { return are_slices(tiff_files_in(folder)); },
          .open = open_container,
          .create = create_stack,
          .parts = parts_of};
}

}  // namespace ag::storage::tiff

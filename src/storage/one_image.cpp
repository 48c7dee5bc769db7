#include "storage/one_image.h"

#include <sstream>

#include "base/error.h"

namespace ag::storage {
namespace {

constexpr std::string_view kMarkStart = "anisogrid-output ";
constexpr std::array kMarkedAttributes{kVersionAttribute, kModelDigestAttribute, kInputDigestAttribute};

}  // namespace

std::string output_mark(const std::map<std::string, std::string>& attributes) {
  std::string mark(kMarkStart);
  for (const char* name : kMarkedAttributes) {
    if (!attributes.contains(name)) return {};
    mark += attributes.at(name) + ' ';
  }
  mark.pop_back();
  return mark;
}

OneImageContainer::OneImageContainer(std::filesystem::path path, std::shared_ptr<const ArraySource> image,
                                     std::string_view remarks)
    : path_(std::move(path)), image_(std::move(image)) {
  const size_t start = remarks.find(kMarkStart);
  if (start == std::string_view::npos) return;
  // The mark may stand within other text, such as XML.
  remarks.remove_prefix(start + kMarkStart.size());
  std::istringstream words(
      std::string(remarks.substr(0, remarks.find_first_not_of("0123456789abcdefghijklmnopqrstuvwxyz.+- "))));
  for (const char* name : kMarkedAttributes) words >> attributes_[name];
}

bool OneImageContainer::has(const std::string& name) const {
  return name.substr(name.starts_with('/') ? 1 : 0) == kName;
}

std::shared_ptr<const ArraySource> OneImageContainer::open(const std::string& name,
                                                           const std::string& key) const {
  if (!has(name)) {
    refuse(
        "{}: it holds one image, and no dataset \"{}\"{}", path_.string(), name,
        key.empty() ? "" : fmt::format("; give {} as a file beside it, as in \"{{stem}}_other.EXT\"", key));
  }
  return image_;
}

std::string OneImageContainer::text_attribute(const std::string& name) const {
  return attributes_.contains(name) ? attributes_.at(name) : "";
}

std::vector<std::string> OneImageContainer::names_for(const std::string& key,
                                                      std::vector<std::string> configured) const {
  const auto names_file = [](const std::string& spec) {
    return spec.find_first_of("{.") != std::string::npos || spec.find(":/") != std::string::npos;
  };
  if (key != "data.input") return configured;
  const auto own = std::ranges::count_if(configured, std::not_fn(names_file));
  if (own == std::ssize(configured)) return {kName};
  if (own == 1) *std::ranges::find_if_not(configured, names_file) = kName;
  return configured;
}

std::vector<std::filesystem::path> series_candidates(const std::filesystem::path& folder) {
  std::error_code error;
  std::vector<std::filesystem::path> files;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
    const std::string name = entry.path().filename().string();
    const auto has_ending = [&](const char* ending) {
      return name.find(std::string(ending) + '.') != std::string::npos;
    };
    std::error_code ignored;
    if (!name.starts_with('.') && !has_ending(kPredictionsEnding) && !has_ending(kProbabilitiesEnding) &&
        !entry.is_directory(ignored)) {
      files.push_back(entry.path());
    }
  }
  if (error) refuse("cannot list the folder {}: {}", folder.string(), error.message());
  return files;
}

}  // namespace ag::storage

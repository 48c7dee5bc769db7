#include "data/formats.h"

#include <fmt/ranges.h>

#include "base/error.h"
#include "base/text.h"
#include "storage/hdf5/format.h"
#include "storage/npy/format.h"
#include "storage/scans/formats.h"
#include "storage/tiff/format.h"
#include "storage/zarr/format.h"

namespace ag {
namespace {

// The format with the longest extension that ends the name, and the length of that.
std::pair<const storage::Format*, size_t> match_extension(const std::filesystem::path& path) {
  const std::string name = lower_case(path.filename().string());
  std::pair<const storage::Format*, size_t> best{};
  for (const storage::Format& format : formats()) {
    for (const std::string& extension : format.extensions) {
      if (extension.size() > best.second && name.ends_with(extension)) best = {&format, extension.size()};
    }
  }
  return best;
}

const storage::Format* format_of_folder(const std::filesystem::path& path) {
  std::error_code error;
  if (!std::filesystem::is_directory(path, error)) return nullptr;
  for (const auto& entry : std::filesystem::directory_iterator(path, error)) {
    if (format_by_extension(entry.path()) == &formats().front()) return nullptr;
  }
  const std::filesystem::path folder = tidy_path(path);
  for (const storage::Format& format : formats()) {
    if (format.claims_folder && format.claims_folder(folder)) return &format;
  }
  return nullptr;
}

const storage::Format* find_format(const std::string& name) {
  const auto found = std::ranges::find(formats(), lower_case(name),
                                       [](const storage::Format& format) { return lower_case(format.name); });
  return found == formats().end() ? nullptr : &*found;
}

}  // namespace

std::span<const storage::Format> formats() {
  static const std::array table{
      storage::hdf5::format(),        storage::zarr::group_format(), storage::zarr::ome_format(),
      storage::scans::nifti_format(), storage::scans::nrrd_format(), storage::scans::metaimage_format(),
      storage::scans::mrc_format(),   storage::npy::format(),        storage::tiff::format(),
      storage::scans::dicom_format(),
  };
  return table;
}

const storage::Format* format_by_extension(const std::filesystem::path& path) {
  return match_extension(path).first;
}

const storage::Format& format_for(const std::filesystem::path& path) {
  if (const storage::Format* format = format_of_folder(path)) return *format;
  if (const storage::Format* format = format_by_extension(path)) return *format;
  if (std::error_code ignored; std::filesystem::is_regular_file(path, ignored)) {
    for (const storage::Format& format : formats()) {
      if (format.recognizes && format.recognizes(path)) return format;
    }
  }
  return formats().front();
}

bool is_one_volume(const std::filesystem::path& path) { return format_of_folder(path) != nullptr; }

std::filesystem::path tidy_path(std::filesystem::path path) {
  while (path.has_relative_path() && (!path.has_filename() || path.filename() == "."))
    path = path.parent_path();
  std::error_code ignored;
  return path.empty() || path.filename() == ".." ? std::filesystem::weakly_canonical(path / ".", ignored)
                                                 : path;
}

std::string extension_of(const std::filesystem::path& path) {
  const std::string name = path.filename().string();
  const size_t length = match_extension(path).second;
  if (length > 0 && length < name.size()) return name.substr(name.size() - length);
  // The dots in the name of a series, which is often its UID, start no extension.
  std::error_code ignored;
  return std::filesystem::is_directory(path, ignored) ? "" : path.extension().string();
}

std::string stem_of(const std::filesystem::path& path) {
  const std::string name = path.filename().string();
  return name.substr(0, name.size() - extension_of(path).size());
}

std::string case_stem_of(const std::filesystem::path& path) {
  constexpr std::string_view kFirstChannel = "_0000";
  std::string stem = stem_of(path);
  if (stem.size() > kFirstChannel.size() && stem.ends_with(kFirstChannel) && !is_native(format_for(path)))
    stem.resize(stem.size() - kFirstChannel.size());
  return stem;
}

std::unique_ptr<const storage::Container> open_container(const std::filesystem::path& path) {
  if (const storage::Format* format = format_of_folder(path)) return format->open(tidy_path(path));
  if (std::error_code ignored; !format_by_extension(path) && std::filesystem::is_directory(path, ignored)) {
    refuse("{}: {}", path.string(),
           std::filesystem::is_empty(path, ignored) ? "the folder is empty"
                                                    : "the folder is not one volume, as a DICOM series, "
                                                      "numbered TIFF slices or a Zarr store would be");
  }
  return format_for(path).open(path);
}

OutputKind output_kind_named(const std::string& name) {
  if (const storage::Format* format = find_format(name); format && format->create)
    return {format, format->output_extensions.front()};
  const std::string extension = lower_case(name.starts_with('.') ? name : "." + name);
  std::vector<std::string> names;
  for (const storage::Format& format : formats()) {
    if (std::ranges::count(format.output_extensions, extension) > 0) return {&format, extension};
    if (format.create) names.push_back(lower_case(format.name));
  }
  refuse("`format` {}: expected one of {}, or an extension of theirs", name, fmt::join(names, ", "));
}

OutputKind output_kind_for(const std::filesystem::path& input, const std::string& predicted_as) {
  const storage::Format* format = predicted_as.empty() ? &format_for(input) : find_format(predicted_as);
  if (format && !format->create) format = find_format(format->predicted_as);
  if (!format) throw std::logic_error("a file is predicted in a format that is not in the table");
  const std::string own = lower_case(extension_of(input));
  return {format,
          std::ranges::count(format->output_extensions, own) > 0 ? own : format->output_extensions.front()};
}

std::string list_formats(std::string storage::Format::*text, std::string_view separator) {
  std::vector<std::string> texts;
  for (const storage::Format& format : formats()) {
    if (!(format.*text).empty() && std::ranges::count(texts, format.*text) == 0)
      texts.push_back(format.*text);
  }
  return fmt::format("{}", fmt::join(texts, separator));
}

}  // namespace ag

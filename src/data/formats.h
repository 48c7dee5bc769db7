// The file formats that hold volumes, and what a file's name says.
#pragma once

#include "storage/format.h"

namespace ag {

// The first is the native one.
std::span<const storage::Format> formats();

inline bool is_native(const storage::Format& format) { return &format == &formats().front(); }

// Null unless the file's name ends in an extension of a format.
const storage::Format* format_by_extension(const std::filesystem::path& path);

// By the contents of a folder, by the extension of a file, and else by its contents. Any other is taken to be
// of the native format.
const storage::Format& format_for(const std::filesystem::path& path);

// Whether the path is a folder that is one file of some format, as a Zarr store or a series of slices is.
bool is_one_volume(const std::filesystem::path& path);

// A path for the same thing whose last part is its name, and not a slash or dots.
std::filesystem::path tidy_path(std::filesystem::path path);

// As it is spelt: the longest that a format has, such as ".nii.gz", or else the last one of a file. The stem
// is the rest of the name.
std::string extension_of(const std::filesystem::path& path);
std::string stem_of(const std::filesystem::path& path);

// Without the "_0000" by which nnU-Net marks a case's first channel. A native file keeps it.
std::string case_stem_of(const std::filesystem::path& path);

std::unique_ptr<const storage::Container> open_container(const std::filesystem::path& path);

inline std::unique_ptr<storage::ArraySink> create_sink(const std::filesystem::path& path,
                                                       const storage::Geometry& geometry) {
  return format_for(path).create(path, geometry);
}

// How a file is to be written.
struct OutputKind {
  const storage::Format* format = nullptr;
  std::string extension;
};

// For a format's name, or one of its extensions without the dot. Refuses any other text.
OutputKind output_kind_named(const std::string& name);

// For the predictions of a file. `predicted_as` is what its input array says.
OutputKind output_kind_for(const std::filesystem::path& input, const std::string& predicted_as);

// One text of every format, such as its name, with the separator between them. Each text comes once.
std::string list_formats(std::string storage::Format::*text, std::string_view separator);

}  // namespace ag

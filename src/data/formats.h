// The file formats that hold volumes.
#pragma once

#include "storage/format.h"

namespace ag {

// The first is the native one.
std::span<const storage::Format> formats();

// Null unless the file's name ends in an extension of a format.
const storage::Format* format_by_extension(const std::filesystem::path& path);

// A file with any other name is taken to be of the native format.
const storage::Format& format_for(const std::filesystem::path& path);

inline std::unique_ptr<const storage::Container> open_container(const std::filesystem::path& path) {
  return format_for(path).open(path);
}

inline std::unique_ptr<storage::ArraySink> create_sink(const std::filesystem::path& path,
                                                       const storage::Geometry& geometry) {
  return format_for(path).create(path, geometry);
}

// One text of every format, such as its name, with the separator between them.
std::string list_formats(std::string storage::Format::*text, std::string_view separator);

}  // namespace ag

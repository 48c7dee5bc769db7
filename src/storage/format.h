#pragma once

#include "storage/array_sink.h"
#include "storage/container.h"

namespace ag::storage {

// A file format: all that the rest of the program knows of one. src/data/formats.cpp lists them.
struct Format {
  std::string name;                     // "HDF5"
  std::string a_file;                   // "an HDF5 file"
  std::string library;                  // "HDF5 1.10.8", for --version
  std::vector<std::string> extensions;  // in lower case. Predictions get the first

  // Whether the file's contents are of this format, whatever its name.
  bool (*recognizes)(const std::filesystem::path& path);

  std::unique_ptr<const Container> (*open)(const std::filesystem::path& path);
  std::unique_ptr<ArraySink> (*create)(const std::filesystem::path& path, const Geometry& geometry);
};

}  // namespace ag::storage

#pragma once

#include "storage/array_sink.h"
#include "storage/container.h"

namespace ag::storage {

// A file format: all that the rest of the program knows of one. src/data/formats.cpp lists them.
struct Format {
  using Create = std::unique_ptr<ArraySink> (*)(const std::filesystem::path& path, const Geometry& geometry);

  std::string name;     // "HDF5". In any case of letters, it is also what users call the format
  std::string a_file;   // "an HDF5 file"
  std::string library;  // "HDF5 1.10.8", for --version; may be empty

  // In lower case. The longest one that ends a name decides its format and its stem, so list ".ome.tif" as
  // well as ".tif".
  std::vector<std::string> extensions;

  // Those that can be written. A prediction keeps its input's if that is here, and else gets the first.
  std::vector<std::string> output_extensions;

  // For a format that is only read, the name of the one that its predictions are in.
  std::string predicted_as;

  // Whether a new file takes a single array. Labels and probabilities then go to files of their own.
  bool holds_one_image = false;

  // Whether chunks reach its sink as encode_chunk() makes them. Otherwise they come as plain values, and the
  // sink compresses them in its own way, if the layout asks for any compression.
  bool takes_encoded_chunks = false;

  // Whether the file's contents are of this format, whatever its name. It is asked of regular files only.
  bool (*recognizes)(const std::filesystem::path& path) = nullptr;

  // Optional: whether the folder is one file of this format, as a series of slices is, and not a list of
  // files. It is asked often, so it should be quick.
  bool (*claims_folder)(const std::filesystem::path& folder) = nullptr;

  std::unique_ptr<const Container> (*open)(const std::filesystem::path& path) = nullptr;
  Create create = nullptr;

  // Optional: a sink by which another process adds chunks to a file that is being created. It gets the same
  // calls of add_chunked(), at which the file may not exist yet, and then only write_chunk(), by when it
  // does. A chunk must be in the file once that returns.
  Create join = nullptr;

  // Optional: for a file that collects several images, as a plate does, their paths. Each is then taken as a
  // file of its own. Empty for any other file.
  std::vector<std::filesystem::path> (*images_in)(const std::filesystem::path& path) = nullptr;

  // Optional: all the files that hold the volumes of this one. Any of them stands for the whole set.
  std::vector<std::filesystem::path> (*parts)(const std::filesystem::path& path) = nullptr;
};

}  // namespace ag::storage

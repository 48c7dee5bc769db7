// Where and how the values are stored that a header describes.
#pragma once

#include "storage/scans/text_header.h"

namespace ag::storage::scans {

struct DataFiles {
  enum class Coding { raw, gzip, zlib, bzip2, text };

  std::vector<std::filesystem::path> paths;  // each holds an equal share
  Coding coding = Coding::raw;

  // What comes before the values in each file, in this order.
  int64_t offset = 0;
  int64_t lines = 0;
  int64_t decoded_bytes = 0;

  bool is_at_end = false;  // whether raw values are the last bytes of each file, whatever comes before
};

// Once the scan has its shape, lets it read its values from there.
void set_data_files(Scan& scan, DataFiles files);

// What the name of a data file stands for in NRRD and MetaImage: a file, the remaining lines of the header
// after "LIST", or a numbered pattern such as "slice%03d.raw 1 80 1".
std::vector<std::filesystem::path> data_paths(const Scan& scan, const std::string& name, LineReader& rest);

// The first bytes of a file that may be in gzip as a whole. Refuses if there are too few.
std::vector<std::byte> header_bytes(const std::filesystem::path& path, size_t count);

}  // namespace ag::storage::scans

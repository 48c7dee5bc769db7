// The files that a dataset's values come from: its own, the sources of a virtual dataset, and raw files.
#pragma once

#include "storage/hdf5/dataset.h"

namespace ag::storage::hdf5 {

class SourceFiles {
 public:
  // Refuses a dataset that the library could not read, or would silently read as zeros or fill values: one
  // whose filter is not installed, or whose source is missing or too short.
  explicit SourceFiles(const Dataset& dataset);

  // The shape of the chunks that hold its values, if they are in chunks.
  const Shape& chunk() const { return chunk_; }

  // As each was when it was first opened. A file may be listed more than once.
  std::vector<FileStamp> stamps() const;

  // Refuses if a file that holds some of the region has changed since then.
  void require_unchanged(const Region& region) const;

 private:
  struct Source {
    FileStamp stamp;
    Region region;  // of the dataset, around all that comes from this file; without dimensions for all of it
  };

  Shape add(const Dataset& dataset, const Region& region, int depth);
  Shape add_mappings(const Dataset& dataset, const Region& region, int depth);
  void add_raw_files(const Dataset& dataset, const Region& region);

  std::vector<Source> sources_;
  Shape chunk_;
};

bool is_virtual(const Dataset& dataset);

// The library keeps every source file open, and reads one that it cannot open as fill values. So the limit on
// open files is raised as far as it goes, and each read is followed by a check that it was not reached.
void allow_many_open_files();
void require_opened_sources(const Dataset& dataset);

}  // namespace ag::storage::hdf5

#pragma once

#include "data/volume_file.h"

namespace ag {

// Of every file that its values are read from: its own, those beside it, and those behind external links and
// virtual datasets. A file may be listed more than once.
std::vector<io::FileStamp> source_stamps(const VolumeFile& file);

}  // namespace ag

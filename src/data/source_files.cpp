#include "data/source_files.h"

namespace ag {

std::vector<io::FileStamp> source_stamps(const VolumeFile& file) {
  std::vector<io::FileStamp> stamps{io::FileStamp(file.path())};
  for (const Field* field : file.fields())
    std::ranges::copy(io::Sources(field->dataset()).stamps(), std::back_inserter(stamps));
  return stamps;
}

}  // namespace ag

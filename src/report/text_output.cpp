#include "report/text_output.h"

#include "base/atomic_file.h"
#include "base/error.h"
#include "io/input_file.h"

namespace ag {

void require_place_for_text(std::string_view option, const std::filesystem::path& output) {
  require_ordinary(output);
  if (std::error_code ignored; std::filesystem::exists(output, ignored) && io::is_hdf5(output)) {
    refuse("{} {}: that is an HDF5 file, which `overwrite` does not replace with text; give another name",
           option, output.string());
  }
}

}  // namespace ag

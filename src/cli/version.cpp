#include "cli/version.h"

#include <fmt/ranges.h>

#include "base/text.h"
#include "data/formats.h"
#include "kernels/cpu/cpu_backend.h"
#include "kernels/cuda/cuda_backend.h"
#include "storage/codec.h"

namespace ag {

std::string describe_version() {
  const cuda::Census census = cuda::find_devices();
  return fmt::format(
      "anisogrid {}\ncpu: {}\ncuda: {}\nmpi: {}\nlibraries: {}, {}, {}", AG_VERSION,
      fmt::join(cpu::instruction_sets(), ", "),
      census.devices > 0 ? count_of(census.devices, "GPU") : "no GPU, since " + census.why_none, AG_MPI,
      list_formats(&storage::Format::library, ", "), storage::codec_versions(), AG_LIBRARIES);
}

}  // namespace ag

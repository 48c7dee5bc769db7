#pragma once

#include <filesystem>

#include "kernels/api/types.h"

namespace ag {

// Writes one synthetic volume of thin, folded rock layers. data/README.md says what it holds.
void write_layered_rock(const std::filesystem::path& file, const Extent& extent, uint64_t seed);

}  // namespace ag

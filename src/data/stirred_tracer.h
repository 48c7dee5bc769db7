#pragma once

#include <filesystem>

namespace ag {

// Simulates a dye that eddies stir on a periodic 2-D grid, and writes that one trajectory. data/README.md
// says what it holds.
void write_stirred_tracer(const std::filesystem::path& file, int steps, int rows, int columns, uint64_t seed);

}  // namespace ag

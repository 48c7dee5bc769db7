#pragma once

#include <filesystem>

namespace ag {

// Refuses to put a config, table, page or trace where there is an HDF5 file, or anything but a file. That can
// only be a slip, and the file may be data that this command could not open, and so does not know it needs.
void require_place_for_text(std::string_view option, const std::filesystem::path& output);

}  // namespace ag

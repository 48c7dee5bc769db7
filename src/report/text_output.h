#pragma once

#include <filesystem>

#include "base/files_in_use.h"

namespace ag {

// Refuses to put a config, table, page or trace where there is an HDF5 file, or anything but a file. That can
// only be a slip, and the file may be data that this command could not open, and so does not know it needs.
void require_place_for_text(std::string_view option, const std::filesystem::path& output);

// The same for an output of a command that uses those files, which it joins. Also refuses a folder, and a
// file that is there unless `may_replace`.
void claim_for_text(std::string_view option, const std::filesystem::path& output, bool may_replace,
                    FilesInUse& in_use);

}  // namespace ag

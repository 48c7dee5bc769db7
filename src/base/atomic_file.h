#pragma once

#include <filesystem>
#include <functional>
#include <string_view>

namespace ag {

// Has `write` make a hidden file beside `path`, and renames that into place. A reader sees the old file or
// the whole new one, and a failure leaves the old one.
void write_atomically(const std::filesystem::path& path,
                      const std::function<void(const std::filesystem::path&)>& write);

void write_text(const std::filesystem::path& path, std::string_view text);

// Creates the folder that outputs will go to, or refuses.
void make_output_folder(const std::filesystem::path& folder);

// Refuses if an output is already there.
void require_absent(const std::filesystem::path& output);

}  // namespace ag

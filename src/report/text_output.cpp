#include "report/text_output.h"

#include "base/atomic_file.h"
#include "base/error.h"
#include "data/formats.h"

namespace ag {

void require_place_for_text(std::string_view option, const std::filesystem::path& output) {
  require_ordinary(output);
  if (std::error_code ignored; !std::filesystem::exists(output, ignored)) return;
  for (const storage::Format& format : formats()) {
    if (!format.recognizes || !format.recognizes(output)) continue;
    refuse("{} {}: that is {}, which `overwrite` does not replace with text; give another name", option,
           output.string(), format.a_file);
  }
}

void claim_for_text(std::string_view option, const std::filesystem::path& output, bool may_replace,
                    FilesInUse& in_use) {
  std::error_code ignored;
  if (std::filesystem::is_directory(output, ignored) || !output.has_filename()) {
    refuse("{} {}: expected a file, not a folder", option, output.string());
  }
  if (in_use.claim(output, output)) {
    refuse("{} {}: this command already uses that file", option, output.string());
  }
  require_place_for_text(option, output);
  if (!may_replace && std::filesystem::exists(output, ignored)) {
    refuse("{} already exists; give {} another name, or pass `overwrite`", output.string(), option);
  }
}

}  // namespace ag

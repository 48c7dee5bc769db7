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

}  // namespace ag

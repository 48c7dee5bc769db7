#include "data/formats.h"

#include "base/text.h"
#include "storage/hdf5/format.h"

namespace ag {

std::span<const storage::Format> formats() {
  static const std::array table{storage::hdf5::format()};
  return table;
}

const storage::Format* format_by_extension(const std::filesystem::path& path) {
  const std::string name = lower_case(path.filename().string());
  const auto ends_name = [&](const std::string& extension) { return name.ends_with(extension); };
  for (const storage::Format& format : formats()) {
    if (std::ranges::any_of(format.extensions, ends_name)) return &format;
  }
  return nullptr;
}

const storage::Format& format_for(const std::filesystem::path& path) {
  const storage::Format* format = format_by_extension(path);
  return format ? *format : formats().front();
}

std::string list_formats(std::string storage::Format::*text, std::string_view separator) {
  std::string list;
  for (const storage::Format& format : formats())
    list.append(list.empty() ? "" : separator).append(format.*text);
  return list;
}

}  // namespace ag

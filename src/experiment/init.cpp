#include "experiment/init.h"

#include "base/atomic_file.h"
#include "base/error.h"
#include "base/parallel.h"
#include "experiment/init_dataset_json.h"
#include "experiment/init_text.h"
#include "inputs/inputs.h"
#include "report/text_output.h"

namespace ag {
namespace {

void require_place_for_config(const std::filesystem::path& path, bool overwrite) {
  std::error_code ignored;
  if (path.filename().empty() || std::filesystem::is_directory(path, ignored)) {
    refuse("`output` {}: that is a folder; name the config file, such as config.toml", path.string());
  }
  require_place_for_text("`output`", path);
  if (!overwrite && std::filesystem::exists(path, ignored))
    refuse("{} already exists; choose another name with `output`, or pass `overwrite`", path.string());
}

// The readers' messages speak of config keys, which the user has no config for yet.
Findings examine_with_advice(const DataLayout& layout, const Log& log) {
  try {
    return examine(layout, log);
  } catch (const InputError& error) {
    const std::string_view message = error.what();
    const auto mentions = [&](const char* key) { return message.find(key) != std::string_view::npos; };
    if (!layout.dataset_json.empty() && (mentions("data.classes") || mentions("data.channel_names")))
      refuse("{}\nThe classes and the channels are those of {}; correct it, or the files", message,
             layout.dataset_json.string());
    if (!mentions("data.axes")) throw;
    refuse("{}\ninit takes data.axes as `axes`, such as `axes` zyxc, `axes` tzyx or `axes` ntyx", message);
  }
}

}  // namespace

InitResult init(const InitRequest& request, const Context& context) {
  require_place_for_config(request.output, request.overwrite);
  const ThreadScope threads(threads_of(request.device, context.machine));
  const ConfigRequest settings = parse_overrides(request.overrides);
  const DataLayout layout = guess_layout(request.files, settings, context.log);
  const Findings found = examine_with_advice(layout, context.log);
  const std::filesystem::path folder = std::filesystem::absolute(request.output).parent_path();
  std::string text = format_findings(layout, found, folder);
  const std::string remark =
      layout.dataset_json.empty() ? "" : remark_on_folds(layout.dataset_json, settings);
  if (!remark.empty()) text.insert(text.find('\n') + 1, "# " + remark + '\n');
  // The user's keys may contradict one another, or what was found.
  Config config = parse_config(text, request.output, request.overrides, ConfigUse::train, context.log);
  // A folder or file that the user typed is written as a pattern, or from the first input.
  config.data.target = found.config.data.target;
  config.data.mask = found.config.data.mask;
  make_output_folder(folder);
  write_text(request.output, text);
  return {request.output,
          text,
          config,
          config.data.spacing ? config.data.spacing : found.spacing,
          layout.train.size(),
          layout.validation.size()};
}

}  // namespace ag

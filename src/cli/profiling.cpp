#include "cli/profiling.h"

#include <unistd.h>

#include "base/atomic_file.h"
#include "base/error.h"
#include "report/text_output.h"

namespace ag::cli {
namespace {

// The trace is written last, so a fault here would only show after all the work.
void require_place_for_trace(const std::filesystem::path& trace, bool overwrite,
                             const std::filesystem::path& config) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  // That keeps it apart from the command's other outputs.
  if (trace.extension() != ".json" || fs::is_directory(trace, ignored)) {
    refuse("--trace {}: expected a file whose name ends in .json", trace.string());
  }
  require_place_for_text("--trace", trace);
  if (fs::equivalent(trace, config, ignored)) refuse("--trace {}: that is the config", trace.string());
  // --overwrite is not offered, since it would also replace a run, and cannot go with --resume.
  if (!overwrite && fs::exists(trace, ignored)) {
    refuse("{} already exists; remove it, or give --trace another name", trace.string());
  }
  fs::path folder = fs::absolute(trace).parent_path();
  while (folder.has_relative_path() && !fs::exists(folder, ignored)) folder = folder.parent_path();
  if (!fs::is_directory(folder, ignored) || access(folder.c_str(), W_OK) != 0) {
    refuse("--trace {}: {} is not a folder that can be written to", trace.string(), folder.string());
  }
}

}  // namespace

void add_profile_options(Command& command, ProfileOptions& options) {
  command.flag("--profile", options.table, "Also print where the time went");
  command.optional_path("--trace", options.trace, "Write a timeline for ui.perfetto.dev to this .json file");
}

void start_profile(Session& session, const ProfileOptions& options, bool overwrite,
                   const std::filesystem::path& config) {
  if (!session.context.ranks.leads()) return;
  const bool traces = !options.trace.empty();
  if (traces) require_place_for_trace(options.trace, overwrite, config);
  if (options.table || traces) session.profiler = std::make_shared<Profiler>(traces);
  session.caller.profiler = session.context.profiler = session.profiler.get();
}

std::optional<ProfileTable> finish_profile(const Session& session, const ProfileOptions& options,
                                           const DeviceOptions& device) {
  if (!session.profiler) return {};
  const Profile profile = session.profiler->finish();
  if (!options.trace.empty()) {
    make_output_folder(std::filesystem::absolute(options.trace).parent_path());
    write_text(options.trace, as_trace(profile));
  }
  if (!options.table) return {};
  return tabulate(profile, open_device(device, session.context.alone()));
}

}  // namespace ag::cli

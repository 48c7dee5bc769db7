#include "cli/profiling.h"

#include "base/atomic_file.h"
#include "cluster/cluster.h"

namespace ag::cli {

void add_profile_options(Command& command, ProfileOptions& options) {
  command.flag("--profile", options.table, "Also print where the time went");
  command.optional_path("--trace", options.trace, "Write a timeline for ui.perfetto.dev to this file");
}

void start_profile(const ProfileOptions& options, bool overwrite) {
  const bool traces = !options.trace.empty();
  if (traces && !overwrite) require_absent(options.trace);
  if (cluster::leads() && (options.table || traces)) profiler::start(traces);
}

std::optional<ProfileTable> finish_profile(const ProfileOptions& options, const DeviceOptions& device) {
  if (!profiler::is_on()) return {};
  const Profile profile = profiler::stop();
  if (!options.trace.empty()) {
    make_output_folder(std::filesystem::absolute(options.trace).parent_path());
    write_text(options.trace, as_trace(profile));
  }
  const cluster::Alone alone;
  return options.table ? std::optional(tabulate(profile, device)) : std::nullopt;
}

}  // namespace ag::cli

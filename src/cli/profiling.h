// --profile and --trace.
#pragma once

#include "cli/command.h"
#include "cli/results.h"

namespace ag::cli {

struct ProfileOptions {
  bool table = false;
  std::filesystem::path trace;
};

void add_profile_options(Command& command, ProfileOptions& options);

// Under MPI the profile is rank 0's. `config` is the command's, if it has one, which no trace may replace.
void start_profile(Session& session, const ProfileOptions& options, bool overwrite,
                   const std::filesystem::path& config = {});
std::optional<ProfileTable> finish_profile(const Session& session, const ProfileOptions& options,
                                           const DeviceOptions& device);

template <class Result>
void print(const Session& session, const Result& result, const std::optional<ProfileTable>& profile,
           bool json) {
  if (!profile) return print(session, result, json);
  fmt::print("{}",
             json ? with_profile(as_json(result), *profile) : as_text(result) + "\n" + as_text(*profile));
}

}  // namespace ag::cli

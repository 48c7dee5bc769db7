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

// Under MPI the profile is rank 0's.
void start_profile(const ProfileOptions& options, bool overwrite);
std::optional<ProfileTable> finish_profile(const ProfileOptions& options, const DeviceOptions& device);

template <class Result>
void print(const Result& result, const std::optional<ProfileTable>& profile, bool json) {
  if (!profile) return print(result, json);
  fmt::print("{}",
             json ? with_profile(as_json(result), *profile) : as_text(result) + "\n" + as_text(*profile));
}

}  // namespace ag::cli

#include "cli/options.h"

#include <algorithm>
#include <sstream>

#include "api/settings.h"
#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"

namespace ag::cli {
namespace {

Extent parse_extent(const std::string& name, const std::string& text) {
  std::istringstream words(text);
  Extent extent{};
  std::array<char, 2> between{};
  words >> extent[0] >> between[0] >> extent[1] >> between[1] >> extent[2];
  const bool separated = between == std::array{',', ','} || between == std::array{'x', 'x'};
  if (words.fail() || !words.eof() || !separated || std::ranges::min(extent) < 1) {
    refuse("{} {}: expected three lengths Z,Y,X, such as 100,215,40", name, text);
  }
  if (!is_within_limits(extent)) {
    refuse("{} {}: the limits are {} along an axis and {} in all", name, text, kLongestAxis, kMostVoxels);
  }
  return extent;
}

}  // namespace

void add_threads_option(Command& command, DeviceOptions& options) {
  command.number("--threads", options.threads, 1, kMostThreads,
                 "CPU threads (default: every core this process may use)");
}

void add_device_options(Command& command, DeviceOptions& options) {
  command.text(
      "--device", "DEVICE", [&](const std::string& text) { options.device = text; },
      "auto (default), cpu, cuda or cuda:N");
  add_threads_option(command, options);
  command.text(
      "--memory", "SIZE", [&](const std::string& text) { options.memory = parse_memory(text); },
      "The most memory to use, such as 512M (default: 80% of what there is)");
  command.text(
      "--simd", "SET", [&](const std::string& text) { options.simd = text; },
      "avx512, avx2, ssse3 or neon (default: the best)");
}

void add_overrides(Command& command, std::vector<std::string>& overrides) {
  command.text(
      "--set", "KEY=VALUE", [&](const std::string& word) { overrides.push_back(word); },
      "Override a config key; repeatable");
}

void add_model_options(Command& command, ModelRequest& request) {
  command.path("MODEL", request.model.path, "A trained model, such as RUN/model.h5");
  command.words("FILE", request.files, "Files, folders or globs");
  add_extent(
      command, "--tile", [&](Extent tile) { request.tile = tile; },
      "Force a tile size (default: the quickest that fits)");
  command.text(
      "--ensemble", "MODEL", [&](const std::string& path) { request.ensemble.emplace_back(path); },
      "Average with this model too; repeatable");
  command.text(
      "--flip", "AXES", [&](const std::string& text) { request.flips = parse_flips(text); },
      "Average over mirrorings of these axes, such as zyx or x");
  command.number("--rollout", request.rollout, 1, kLongestRollout,
                 "From each start, take this many steps of a forecast, each fed with the one before");
  add_overrides(command, request.overrides);
  add_device_options(command, request.device);
}

void add_json_flag(Command& command, bool& json) { command.flag("--json", json, "Print the result as JSON"); }

void add_overwrite_flag(Command& command, bool& overwrite) {
  command.flag("--overwrite", overwrite, "Replace outputs that exist");
}

void add_extent(Command& command, const std::string& name, const std::function<void(Extent)>& take,
                const std::string& help) {
  command.text(
      name, "Z,Y,X", [=](const std::string& text) { take(parse_extent(name, text)); }, help);
}

}  // namespace ag::cli

#include "experiment/sweep_folder.h"

#include <fmt/format.h>

#include <fstream>
#include <set>

#include "base/files_in_use.h"
#include "base/text.h"
#include "config/quoting.h"
#include "experiment/sweep_tables.h"
#include "train/replacement.h"

namespace ag {
namespace {

// Only for telling the user what has changed. Its lines are "name = value": the keys as they were given, and
// the size and time of each file that is read.
constexpr const char* kSweepRecordName = ".sweep";
constexpr std::string_view kFileEntry = "file ";
using SweepRecord = std::map<std::string, std::string>;

void add_line(SweepRecord& record, const std::string& line) {
  const size_t equals = line.starts_with(kFileEntry) ? line.rfind(" = ") : line.find(" = ");
  if (equals != std::string::npos) record[line.substr(0, equals)] = line.substr(equals + 3);
}

SweepRecord record_of(const SweepPlan& plan, const SweepData& data) {
  SweepRecord record;
  for (const std::string& line : plan.given) add_line(record, line);
  const std::filesystem::path base = std::filesystem::absolute(plan.config).parent_path().lexically_normal();
  for (const auto& [file, stamp] : data.sources()) {
    const std::string name = std::filesystem::absolute(file).lexically_normal().lexically_relative(base);
    record[std::string(kFileEntry) + toml_string(name)] =
        fmt::format("{} {}", stamp.size(), std::filesystem::last_write_time(file).time_since_epoch().count());
  }
  return record;
}

void name_changes(SweepRecord before, const SweepRecord& now, const Log& log) {
  std::vector<std::string> changes;
  for (const auto& [name, value] : now) {
    const auto earlier = before.extract(name);
    if (earlier && earlier.mapped() == value) continue;
    if (!name.starts_with(kFileEntry)) {
      changes.push_back(
          fmt::format("{} was {} and is {}", name, earlier ? earlier.mapped() : "not set", value));
    } else {
      changes.push_back(name + (earlier ? " was modified" : " is new"));
    }
  }
  for (const auto& [name, value] : before) changes.push_back(name + " is gone");
  std::stable_partition(changes.begin(), changes.end(),
                        [](const std::string& change) { return !change.starts_with(kFileEntry); });
  if (!changes.empty()) log.note("the sweep has changed: " + list_some(changes));
}

void name_strays(const std::filesystem::path& folder, const SweepPlan& plan, const Log& log) {
  std::set<std::filesystem::path> strays;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(folder / "runs", ignored))
    strays.insert(entry);
  for (const SweepRun& run : plan.runs) strays.erase(folder / run.folder);
  if (strays.empty()) return;
  log.note(fmt::format("kept in {}, but no longer part of the sweep: {}", (folder / "runs").string(),
                       count_of(strays.size(), "run")));
}

std::filesystem::path prepare_lock(const std::filesystem::path& folder, const SweepPlan& plan,
                                   const SweepData& data, bool overwrite) {
  FilesInUse in_use;
  in_use.add_input(plan.config, "the config");
  for (const auto& [file, stamp] : data.sources()) in_use.add_input(file, file);
  std::error_code ignored;
  for (const char* name : kRankingFiles) {
    if (!overwrite && !std::filesystem::exists(folder / kSweepRecordName, ignored))
      require_absent(folder / name);
    in_use.require_free(folder / name);
  }
  for (const SweepRun& run : plan.runs) {
    if (!std::filesystem::exists(folder / run.folder, ignored)) continue;
    for (const std::filesystem::path& name : run_file_names())
      in_use.require_free(folder / run.folder / name);
  }
  make_output_folder(folder);
  return folder / ".sweep.lock";
}

}  // namespace

SweepFolder::SweepFolder(const std::filesystem::path& folder, const SweepPlan& plan, const SweepData& data,
                         bool overwrite, const Log& log)
    : lock_(prepare_lock(folder, plan, data, overwrite), folder) {
  const SweepRecord now = record_of(plan, data);
  if (std::ifstream stream(folder / kSweepRecordName); stream) {
    SweepRecord before;
    for (std::string line; std::getline(stream, line);) add_line(before, line);
    name_changes(before, now, log);
  } else {
    Replacement(folder, {kRankingFiles.begin(), kRankingFiles.end()}, log)
        .keep_old("no sweep has run in this folder");
  }
  name_strays(folder, plan, log);
  std::string text;
  for (const auto& [name, value] : now) text += fmt::format("{} = {}\n", name, value);
  write_text(folder / kSweepRecordName, text);
}

}  // namespace ag

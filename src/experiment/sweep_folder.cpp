#include "experiment/sweep_folder.h"

#include <fmt/format.h>

#include <fstream>
#include <set>

#include "base/text.h"
#include "config/quoting.h"
#include "experiment/sweep_tables.h"
#include "report/progress.h"

namespace ag {
namespace {

// Its lines are "name = value": the keys as they were given, and each data file's size and time.
constexpr const char* kSweepRecordName = ".sweep";
constexpr std::string_view kFileEntry = "file ";
using SweepRecord = std::map<std::string, std::string>;

void add_line(SweepRecord& record, const std::string& line) {
  const size_t equals = line.starts_with(kFileEntry) ? line.rfind(" = ") : line.find(" = ");
  if (equals != std::string::npos) record[line.substr(0, equals)] = line.substr(equals + 3);
}

SweepRecord record_of(const SweepPlan& plan) {
  SweepRecord record;
  for (const std::string& line : plan.given) add_line(record, line);
  const std::filesystem::path base = std::filesystem::absolute(plan.config).parent_path().lexically_normal();
  std::set<uint64_t> seen;
  for (const SweepSetting& setting : plan.settings) {
    if (!seen.insert(setting.files->digest).second) continue;
    for (const auto* files : {&setting.files->train, &setting.files->validation}) {
      for (const std::filesystem::path& file : *files) {
        const std::string name = std::filesystem::absolute(file).lexically_normal().lexically_relative(base);
        record[std::string(kFileEntry) + toml_string(name)] =
            fmt::format("{} {}", std::filesystem::file_size(file),
                        std::filesystem::last_write_time(file).time_since_epoch().count());
      }
    }
  }
  return record;
}

void name_changes(SweepRecord before, const SweepRecord& now) {
  std::vector<std::string> changes;
  std::vector<std::string> rewritten;
  for (const auto& [name, value] : now) {
    const auto earlier = before.extract(name);
    if (earlier && earlier.mapped() == value) continue;
    if (!name.starts_with(kFileEntry)) {
      changes.push_back(
          fmt::format("{} was {} and is {}", name, earlier ? earlier.mapped() : "not set", value));
    } else if (earlier) {
      rewritten.push_back(name.substr(kFileEntry.size()));
    } else {
      changes.push_back(name + " is new");
    }
  }
  for (const auto& [name, value] : before) changes.push_back(name + " is gone");
  std::stable_partition(changes.begin(), changes.end(),
                        [](const std::string& change) { return !change.starts_with(kFileEntry); });
  if (!changes.empty()) note("the sweep has changed: " + list_some(changes));
  if (rewritten.empty()) return;
  note(fmt::format(
      "warning: finished runs are kept, though these files were modified since: {}; --overwrite redoes them",
      list_some(rewritten)));
}

void name_strays(const std::filesystem::path& folder, const SweepPlan& plan) {
  std::set<std::filesystem::path> strays;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(folder / "runs", ignored))
    strays.insert(entry);
  for (const SweepRun& run : plan.runs) strays.erase(folder / run.folder);
  if (strays.empty()) return;
  note(fmt::format("kept in {}, but no longer part of the sweep: {}", (folder / "runs").string(),
                   count_of(strays.size(), "run")));
}

std::filesystem::path prepare_lock(const std::filesystem::path& folder, bool overwrite) {
  std::error_code ignored;
  if (!overwrite && !std::filesystem::exists(folder / kSweepRecordName, ignored)) {
    for (const char* name : kRankingFiles) require_absent(folder / name);
  }
  make_output_folder(folder);
  return folder / ".sweep.lock";
}

}  // namespace

SweepFolder::SweepFolder(const std::filesystem::path& folder, const SweepPlan& plan, bool overwrite)
    : lock_(prepare_lock(folder, overwrite), folder) {
  const SweepRecord now = record_of(plan);
  if (overwrite) {
    for (const SweepRun& run : plan.runs) std::filesystem::remove_all(folder / run.folder);
  } else if (std::ifstream stream(folder / kSweepRecordName); stream) {
    SweepRecord before;
    for (std::string line; std::getline(stream, line);) add_line(before, line);
    name_changes(before, now);
  }
  name_strays(folder, plan);
  std::string text;
  for (const auto& [name, value] : now) text += fmt::format("{} = {}\n", name, value);
  write_text(folder / kSweepRecordName, text);
}

}  // namespace ag

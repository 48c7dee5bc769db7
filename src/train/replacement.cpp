#include "train/replacement.h"

#include <fmt/format.h>

#include <utility>

namespace ag {
namespace {

namespace fs = std::filesystem;

// A link counts, wherever it leads.
bool is_taken(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored));
}

// NAME, or else NAME_2 and so on.
fs::path unused_name(const fs::path& folder, std::string_view name) {
  fs::path path = folder / name;
  for (int number = 2; is_taken(path); ++number) path = folder / fmt::format("{}_{}", name, number);
  return path;
}

}  // namespace

Replacement::Replacement(fs::path folder, std::vector<fs::path> names, Log log, fs::path worth_keeping)
    : folder_(std::move(folder)),
      names_(std::move(names)),
      log_(std::move(log)),
      worth_keeping_(std::move(worth_keeping)) {
  try {
    for (const fs::path& name : names_) {
      if (!is_taken(folder_ / name)) continue;
      if (previous_.empty()) fs::create_directory(previous_ = unused_name(folder_, "previous"));
      fs::rename(folder_ / name, previous_ / name);
    }
  } catch (const fs::filesystem_error&) {
    restore_old();
    throw;
  }
}

Replacement::~Replacement() {
  if (previous_.empty()) return;
  clear_new();
  restore_old();
  log_.note(is_taken(previous_) ? "the earlier results are in " + previous_.string()
                                : "the earlier results are back in " + folder_.string());
}

// These two run while an error is on its way out, so they go on past errors of their own.
void Replacement::clear_new() const {
  std::error_code error;
  const fs::path failed = unused_name(folder_, "failed");
  const bool keeps =
      !worth_keeping_.empty() && is_taken(folder_ / worth_keeping_) && fs::create_directory(failed, error);
  for (const fs::path& name : names_) {
    if (keeps) fs::rename(folder_ / name, failed / name, error);
    fs::remove(folder_ / name, error);
  }
  if (keeps) log_.note("what the failed run wrote is now in " + failed.string());
}

void Replacement::restore_old() const {
  std::error_code ignored;
  for (const fs::path& name : names_) fs::rename(previous_ / name, folder_ / name, ignored);
  fs::remove(previous_, ignored);
}

void Replacement::discard_old() {
  const fs::path previous = std::exchange(previous_, {});
  if (previous.empty()) return;
  std::error_code ignored;
  for (const fs::path& name : names_) fs::remove(previous / name, ignored);
  fs::remove(previous, ignored);
}

void Replacement::keep_old(std::string_view reason) {
  const fs::path previous = std::exchange(previous_, {});
  if (!previous.empty())
    log_.note(fmt::format("{}; what was there before is in {}", reason, previous.string()));
}

}  // namespace ag

// A case that is several files, which patterns such as "{case}_0001" and "../labels/{case}" lead to.
// docs/cases.md describes them for users. The program knows a case by the file of its first input.
#pragma once

#include <span>

#include "base/log.h"
#include "config/config.h"

namespace ag {

inline constexpr std::string_view kCasePlace = "{case}";
inline constexpr std::string_view kStemPlace = "{stem}";
inline constexpr std::string_view kSplitPlace = "{split}";

inline bool has_case(std::string_view pattern) { return pattern.find(kCasePlace) != std::string_view::npos; }

// The part of a value of data.input, data.target or data.mask that names a file. Empty if it names only a
// dataset.
std::string file_pattern_of(const std::string& spec);

// The values of all those keys, the inputs first.
std::vector<std::string> dataset_specs_of(const DataConfig& data);

// The pattern with `name` for each {case}, and the name that makes `text` of a pattern, if any does.
std::string with_case(std::string_view pattern, std::string_view name);
std::optional<std::string> case_that_makes(std::string_view pattern, std::string_view text);

// Those that a path stands for: itself if it is a file or a volume's folder, else the files of any format
// that have it as their stem.
std::vector<std::filesystem::path> files_at(const std::filesystem::path& path);

class Case {
 public:
  // A file that does not fit the pattern of the first input is a case by itself, named by its stem.
  Case(std::filesystem::path file, const DataConfig& data);

  const std::string& name() const { return name_; }
  bool fits() const { return fits_; }

  // Where the pattern leads. It may lack its extension, and need not exist.
  std::filesystem::path path_of(const std::string& pattern) const;

 private:
  std::filesystem::path file_;
  std::string first_pattern_;
  std::filesystem::path root_;  // which patterns with {case} start from
  std::string name_;
  bool fits_ = false;
};

// The files in or below a folder that fit a pattern of the inputs. A bare "{case}" does not count.
std::vector<std::filesystem::path> case_files_in(const std::filesystem::path& folder, const DataConfig& data);

// Makes one entry of all the files of a case. Other files that lie among those are left out, with a note.
void group_into_cases(std::vector<std::filesystem::path>& files, const DataConfig& data, const Log& log);

}  // namespace ag

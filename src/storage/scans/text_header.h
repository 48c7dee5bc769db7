// A header of lines, each of which names a field and gives its value.
#pragma once

#include <fstream>
#include <map>

#include "storage/scans/scan.h"

namespace ag::storage::scans {

std::string_view trimmed(std::string_view text);
std::vector<std::string> split(std::string_view text, std::string_view separators = " \t");

// Nothing unless the whole text is one.
std::optional<double> number_in(std::string_view text);

class LineReader {
 public:
  LineReader(const std::filesystem::path& path, int64_t offset);

  // Without its ending. Nothing at the end of the file.
  std::optional<std::string> next();

  // Of the next line.
  int64_t offset() const { return offset_; }

 private:
  std::filesystem::path path_;
  std::ifstream file_;
  int64_t offset_;
};

// Names are compared without their spaces and their case. Each accessor refuses a field that is absent or
// malformed.
class TextFields {
 public:
  explicit TextFields(const Scan& scan) : scan_(scan) {}

  // Returns false if the field is there already, with another value.
  bool add(std::string_view name, std::string_view value);

  bool has(std::string_view name) const;
  const std::string& text(std::string_view name) const;
  std::string text_or(std::string_view name, const std::string& absent) const;

  // Of the words or the numbers in a field, there must be `count`.
  std::vector<std::string> words(std::string_view name, size_t count) const;
  std::vector<double> numbers(std::string_view name, size_t count) const;
  std::vector<int64_t> whole_numbers(std::string_view name, size_t count, int64_t least) const;
  int64_t whole_number_or(std::string_view name, int64_t least, int64_t absent) const;

  [[noreturn]] void fail(std::string_view name, std::string_view expected) const;

 private:
  const Scan& scan_;
  std::map<std::string, std::string> values_;
};

// Up to that many of the file's first bytes.
std::string start_of(const std::filesystem::path& path, size_t bytes);

}  // namespace ag::storage::scans

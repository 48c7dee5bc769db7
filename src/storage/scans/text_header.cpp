#include "storage/scans/text_header.h"

#include <charconv>

#include "base/text.h"
#include "storage/open_file.h"

namespace ag::storage::scans {
namespace {

std::string key_of(std::string_view name) {
  std::string key = lower_case(std::string(name));
  std::erase(key, ' ');
  return key;
}

}  // namespace

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kBlank(" \t\r\n\0", 5);
  text.remove_prefix(std::min(text.find_first_not_of(kBlank), text.size()));
  return text.substr(0, text.find_last_not_of(kBlank) + 1);
}

std::vector<std::string> split(std::string_view text, std::string_view separators) {
  std::vector<std::string> words;
  for (size_t end = 0, start = 0;
       (start = text.find_first_not_of(separators, end)) != std::string_view::npos;) {
    end = text.find_first_of(separators, start);
    words.emplace_back(text.substr(start, end - start));
  }
  return words;
}

std::optional<double> number_in(std::string_view text) {
  text = trimmed(text);
  if (text.starts_with('+')) text.remove_prefix(1);
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

LineReader::LineReader(const std::filesystem::path& path, int64_t offset)
    : path_(OpenFile(path).path()), file_(path, std::ios::binary), offset_(offset) {
  file_.seekg(offset);
}

std::optional<std::string> LineReader::next() {
  constexpr size_t kLongestLine = 16 << 20;
  std::string line;
  for (char letter = 0; letter != '\n' && file_.get(letter); line += letter) {
    if (line.size() == kLongestLine) refuse("{}: its header is not lines of text", path_.string());
  }
  if (line.empty()) return {};
  offset_ += std::ssize(line);
  return line.substr(0, line.find_last_not_of("\r\n") + 1);
}

bool TextFields::add(std::string_view name, std::string_view value) {
  return values_.emplace(key_of(trimmed(name)), trimmed(value)).first->second == trimmed(value);
}

bool TextFields::has(std::string_view name) const { return values_.contains(key_of(name)); }

const std::string& TextFields::text(std::string_view name) const {
  if (!has(name)) scan_.fail("its header lacks the field \"{}\"", name);
  return values_.at(key_of(name));
}

std::string TextFields::text_or(std::string_view name, const std::string& absent) const {
  return has(name) ? text(name) : absent;
}

std::vector<std::string> TextFields::words(std::string_view name, size_t count) const {
  std::vector<std::string> words = split(text(name));
  if (words.size() != count) fail(name, count_of(count, "value"));
  return words;
}

std::vector<double> TextFields::numbers(std::string_view name, size_t count) const {
  std::vector<double> numbers;
  for (const std::string& word : words(name, count)) {
    const std::optional<double> number = number_in(word);
    if (!number) fail(name, count_of(count, "number"));
    numbers.push_back(*number);
  }
  return numbers;
}

std::vector<int64_t> TextFields::whole_numbers(std::string_view name, size_t count, int64_t least) const {
  std::vector<int64_t> wholes;
  for (const double number : numbers(name, count)) {
    if (number != std::floor(number) || number < static_cast<double>(least) || number > 0x1p53)
      fail(name, fmt::format("{} of at least {}", count_of(count, "whole number"), least));
    wholes.push_back(static_cast<int64_t>(number));
  }
  return wholes;
}

int64_t TextFields::whole_number_or(std::string_view name, int64_t least, int64_t absent) const {
  return has(name) ? whole_numbers(name, 1, least).front() : absent;
}

void TextFields::fail(std::string_view name, std::string_view expected) const {
  constexpr size_t kMostQuoted = 100;
  scan_.fail(R"(its header gives "{}" as "{}", which should be {})", name, text(name).substr(0, kMostQuoted),
             expected);
}

std::string start_of(const std::filesystem::path& path, size_t bytes) {
  std::string start(bytes, 0);
  start.resize(OpenFile(path).read_some(0, std::as_writable_bytes(std::span(start))));
  return start;
}

}  // namespace ag::storage::scans

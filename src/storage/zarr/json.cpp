#include "storage/zarr/json.h"

#include <cmath>

#include "base/atomic_file.h"
#include "base/text.h"
#include "storage/file_stamp.h"
#include "storage/open_file.h"

namespace ag::storage::zarr {
namespace {

constexpr int64_t kLargestDocument = 256 << 20;
constexpr int kDeepestDocument = 200;

constexpr std::array<std::pair<std::string_view, double>, 3> kNonFinite{
    {{"NaN", NAN}, {"Infinity", INFINITY}, {"-Infinity", -INFINITY}}};

// A word that stood without quotes is kept as a string that starts with this control character.
constexpr char kBareMark = '\1';
std::string marked_as_bare(std::string_view word) { return fmt::format(R"("\u0001{}")", word); }

std::string as_strict_json(std::string_view text) {
  std::string strict;
  strict.reserve(text.size());
  bool is_in_string = false;
  int depth = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const char letter = text[i];
    if (letter == '"') is_in_string = !is_in_string;
    if (is_in_string) {
      strict += letter;
      if (letter == '\\' && i + 1 < text.size()) strict += text[++i];
      continue;
    }
    if (letter == '[' || letter == '{') ++depth;
    if (letter == ']' || letter == '}') --depth;
    if (depth > kDeepestDocument) refuse("its brackets are over {} deep", kDeepestDocument);
    const auto* bare = std::ranges::find_if(
        kNonFinite, [&](const auto& entry) { return text.substr(i).starts_with(entry.first); });
    if (bare == kNonFinite.end()) {
      strict += letter;
    } else {
      strict += marked_as_bare(bare->first);
      i += bare->first.size() - 1;
    }
  }
  return strict;
}

std::string dumped(const Json& value, int indent) {
  std::string text = value.dump(indent, ' ', true, Json::error_handler_t::replace);
  for (const auto& [word, number] : kNonFinite) {
    const std::string marked = marked_as_bare(word);
    for (size_t at = text.find(marked); at != std::string::npos; at = text.find(marked, at))
      text.replace(at, marked.size(), word);
  }
  return text;
}

const Json& no_value() {
  static const Json null;
  return null;
}

}  // namespace

Json read_json(const fs::path& file) {
  const OpenFile opened(file);
  const int64_t size = FileStamp(file).size();
  if (size > kLargestDocument)
    refuse("{}: it is over the limit of {} for metadata", file.string(), describe_bytes(kLargestDocument));
  std::string text(std::max<int64_t>(size, 0), '\0');
  opened.read(0, std::as_writable_bytes(std::span(text)));
  return at_place(file.string(), [&] {
    Json document = Json::parse(as_strict_json(text), nullptr, false);
    if (!document.is_object()) refuse("it is truncated or damaged, since it is not a whole JSON object");
    return document;
  });
}

void write_json(const fs::path& file, const Json& document) {
  const std::string text = dumped(document, 2) + "\n";
  write_bytes(file, std::as_bytes(std::span(text)));
}

const Json& member(const Json& object, std::string_view key) {
  const auto found = object.find(std::string(key));
  return found == object.end() ? no_value() : *found;
}

const Json& item(const Json& list, size_t index) {
  return list.is_array() && index < list.size() ? list[index] : no_value();
}

std::string as_text(const Json& value) { return value.is_string() ? value.get<std::string>() : ""; }

std::vector<std::string> as_texts(const Json& list) {
  std::vector<std::string> texts(list.is_array() ? list.size() : 0);
  for (size_t i = 0; i < texts.size(); ++i) texts[i] = as_text(list[i]);
  return texts;
}

std::optional<long double> as_number(const Json& value) {
  if (value.is_boolean()) return value.get<bool>() ? 1 : 0;
  if (value.is_number_unsigned()) return value.get<uint64_t>();
  if (value.is_number_integer()) return value.get<int64_t>();
  if (value.is_number()) return value.get<double>();
  std::string text = as_text(value);
  if (text.starts_with(kBareMark)) text.erase(0, 1);
  for (const auto& [word, number] : kNonFinite) {
    if (text == word) return number;
  }
  return {};
}

Shape lengths_in(const Json& object, std::string_view key) {
  const Json& list = member(object, key);
  const auto is_length = [](const Json& length) {
    return length.is_number_integer() && length.get<int64_t>() >= 0;
  };
  if (!list.is_array() || !std::all_of(list.begin(), list.end(), is_length))
    refuse("its \"{}\" is {}, and should be a list of whole numbers", key, excerpt(list));
  return list.get<Shape>();
}

std::string excerpt(const Json& value) {
  constexpr size_t kLongest = 80;
  const std::string text = value.is_null() ? "missing" : dumped(value, -1);
  return text.size() > kLongest ? text.substr(0, kLongest) + "..." : text;
}

}  // namespace ag::storage::zarr

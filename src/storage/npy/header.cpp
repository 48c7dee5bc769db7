#include "storage/npy/header.h"

#include <fmt/ranges.h>

#include <charconv>
#include <optional>

#include "base/error.h"
#include "storage/numpy_code.h"

namespace ag::storage::npy {
namespace {

// The rest of the dict from a key's value on. Empty if it has no such key.
std::string_view value_of(std::string_view dict, std::string_view key) {
  for (const char quote : {'\'', '"'}) {
    const size_t at = dict.find(fmt::format("{0}{1}{0}", quote, key));
    if (at != std::string_view::npos)
      return dict.substr(std::min(dict.find_first_not_of(" :", at + key.size() + 2), dict.size()));
  }
  return {};
}

// Python 2 wrote lengths such as "10L".
std::optional<Shape> parse_shape(std::string_view text) {
  if (!text.starts_with('(')) return {};
  Shape shape;
  for (text.remove_prefix(1); !text.empty();) {
    if (text.front() == ')') return shape;
    if (std::string_view(" ,L").find(text.front()) != std::string_view::npos) {
      text.remove_prefix(1);
      continue;
    }
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), shape.emplace_back());
    if (error != std::errc() || shape.back() < 0) return {};
    text.remove_prefix(end - text.data());
  }
  return {};
}

void parse_type(std::string_view text, const std::string& place, Header& header) {
  if (text.starts_with('[')) refuse("{}: it holds records; save each of their fields as an array", place);
  const std::string_view descriptor = text.substr(1, text.find(text.front(), 1) - 1);
  const std::string_view code =
      descriptor.substr(std::min(descriptor.find_first_not_of("<>|="), descriptor.size()));
  if (code.starts_with('O')) {
    refuse("{}: it holds pickled Python objects, which are never loaded; save an array of numbers", place);
  }
  header.is_bool = code == "b1" || code == "?";
  const std::optional<NumberType> type = type_of_numpy_code(code);
  if (!type) {
    refuse("{}: its dtype is \"{}\", and only bool, integers, and floats of up to 64 bits can be read", place,
           descriptor.substr(0, 32));
  }
  header.type = *type;
  header.type.swapped = descriptor.starts_with('>') && size_of(header.type.number) > 1;
}

}  // namespace

std::string text_at(const OpenFile& file, int64_t offset, size_t count) {
  std::string text(count, '\0');
  text.resize(file.read_some(offset, std::as_writable_bytes(std::span(text))));
  return text;
}

Header read_header(const OpenFile& file) {
  const std::string place = file.path().string();
  const std::string start = text_at(file, 0, 12);
  if (!start.starts_with(kSignature)) {
    refuse("{}: it is {}", place,
           start.empty()             ? "empty"
           : start.starts_with("PK") ? "a .npz archive; save each of its arrays as a .npy file"
           : start.starts_with('\x80')
               ? "a Python pickle, which is never loaded; save the array with numpy.save"
               : "not a NumPy file");
  }
  if (start.size() < 12) refuse("{}: it is truncated within its header", place);
  const auto byte = [&](size_t index) {
    return static_cast<size_t>(static_cast<unsigned char>(start[index]));
  };
  if (byte(6) < 1 || byte(6) > 3)
    refuse("{}: it has version {}.{} of the format, and only 1 to 3 can be read", place, byte(6), byte(7));
  const int64_t dict_start = byte(6) == 1 ? 10 : 12;
  size_t length = 0;
  for (size_t i = dict_start; i-- > 8;) length = length << 8U | byte(i);
  constexpr size_t kLongestHeader = 1 << 20;
  if (length > kLongestHeader)
    refuse("{}: its header has {} bytes, and the limit is {}", place, length, kLongestHeader);
  const std::string dict = text_at(file, dict_start, length);
  if (dict.size() < length) refuse("{}: it is truncated within its header", place);

  const std::string_view type = value_of(dict, "descr");
  const std::string_view order = value_of(dict, "fortran_order");
  Header header{.is_fortran = order.starts_with("True"), .values_start = dict_start + std::ssize(dict)};
  if (!type.empty()) parse_type(type, place, header);
  const std::optional<Shape> shape = parse_shape(value_of(dict, "shape"));
  if (type.empty() || !shape || !(header.is_fortran || order.starts_with("False")))
    refuse("{}: its header is damaged: it does not give a descr, a fortran_order and a shape", place);
  header.shape = *shape;
  return header;
}

std::string format_header(Number number, const Shape& shape) {
  constexpr size_t kAlignment = 64;
  constexpr size_t kPreamble = 10;
  std::string dict = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({},), }}",
                                 numpy_code(number), fmt::join(shape, ", "));
  dict.append(kAlignment - 1 - (kPreamble + dict.size()) % kAlignment, ' ').push_back('\n');
  return std::string(kSignature) + '\1' + '\0' + static_cast<char>(dict.size() % 256) +
         static_cast<char>(dict.size() / 256) + dict;
}

}  // namespace ag::storage::npy

#include "storage/zarr/data_type.h"

#include <charconv>
#include <cstring>
#include <map>
#include <set>

#include "storage/numpy_code.h"

namespace ag::storage::zarr {
namespace {

static_assert(std::endian::native == std::endian::little);

std::optional<NumberType> number_called(const std::string& name) {
  for (size_t i = 0; i < kNumberNames.size(); ++i) {
    if (name == kNumberNames.at(i)) return NumberType{.number = static_cast<Number>(i)};
  }
  return type_of_numpy_code(name == "bool"         ? "b1"
                            : name == "complex64"  ? "c8"
                            : name == "complex128" ? "c16"
                                                   : name);
}

DataType time_type(bool is_date, const std::string& unit, bool swapped) {
  static const std::map<std::string, std::string> words{
      {"D", "days"},          {"h", "hours"},         {"m", "minutes"},     {"s", "seconds"},
      {"ms", "milliseconds"}, {"us", "microseconds"}, {"ns", "nanoseconds"}};
  const auto word = words.find(unit);
  return {.name = fmt::format("{}64[{}]", is_date ? "datetime" : "timedelta", unit),
          .number = NumberType{.number = Number::int64, .swapped = swapped},
          .time_units = word == words.end() ? "" : word->second + (is_date ? " since 1970-01-01" : "")};
}

// Writes one real number to `bytes`, if the type can hold it.
bool store_fill(const Json& fill, Number number, std::byte* bytes) {
  const std::string text = as_text(fill);
  if (text.starts_with("0x") && text.size() == 2 + 2 * size_of(number)) {
    uint64_t bits = 0;
    const bool is_whole = *std::from_chars(text.data() + 2, text.data() + text.size(), bits, 16).ptr == '\0';
    std::memcpy(bytes, &bits, size_of(number));
    return is_whole;
  }
  const std::optional<long double> value = text == "NaT" ? INT64_MIN : as_number(fill);
  if (!value) return false;
  bool fits = true;
  with_type(number, [&]<class T>(T stored) {
    if constexpr (std::is_integral_v<T>) {
      fits = *value >= std::numeric_limits<T>::lowest() && *value <= std::numeric_limits<T>::max() &&
             *value == std::trunc(*value);
    }
    if (fits) stored = static_cast<T>(static_cast<std::conditional_t<std::is_class_v<T>, float, T>>(*value));
    std::memcpy(bytes, &stored, sizeof stored);
  });
  return fits;
}

}  // namespace

DataType parse_data_type(const Json& type) {
  static const std::set<std::string> texts{"string", "fixed_length_utf32", "null_terminated_bytes", "bytes",
                                           "variable_length_bytes"};
  std::string name = as_text(type.is_object() ? member(type, "name") : type);
  if (type.is_array() || name == "struct" || name == "structured") return {.name = "records"};
  if (name == "numpy.datetime64" || name == "numpy.timedelta64") {
    const Json& settings = member(type, "configuration");
    const long double factor = as_number(member(settings, "scale_factor")).value_or(1);
    const std::string unit = as_text(member(settings, "unit"));
    return time_type(name == "numpy.datetime64", factor == 1 ? unit : fmt::format("{:g}{}", factor, unit),
                     false);
  }
  const bool swapped = name.starts_with('>');
  if (name.find_first_of("<>|=") == 0) name.erase(0, 1);
  if (texts.contains(name) || name.find_first_of("SUO") == 0) return {.name = "text"};
  if ((name.starts_with("M8[") || name.starts_with("m8[")) && name.ends_with(']'))
    return time_type(name.starts_with('M'), name.substr(3, name.size() - 4), swapped);
  std::optional<NumberType> number = number_called(name);
  if (!number) refuse("its data type is {}, which anisogrid cannot read", excerpt(type));
  number->swapped = swapped && size_of(number->number) > 1;
  const bool is_bool = name.starts_with('b') || name == "?";
  return {.name = is_bool ? "bool" : describe(*number), .number = number, .is_bool = is_bool};
}

std::string data_type_name(Number number, int version) {
  if (version == 3) return kNumberNames.at(static_cast<size_t>(number));
  return numpy_code(number);
}

std::vector<std::byte> fill_bytes(const Json& fill, const NumberType& type) {
  std::vector<std::byte> bytes(type.bytes());
  const int parts = fill.is_null() ? 0 : fill.is_array() ? type.parts : 1;
  for (int part = 0; part < parts; ++part) {
    if (!store_fill(type.parts > 1 && fill.is_array() ? item(fill, part) : fill, type.number,
                    &bytes[part * size_of(type.number)])) {
      refuse("its fill value is {}, which is no {}", excerpt(fill), describe(type));
    }
  }
  return bytes;
}

}  // namespace ag::storage::zarr

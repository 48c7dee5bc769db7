#include "storage/cf_packing.h"

#include <charconv>

#include "base/text.h"

namespace ag::storage {
namespace {

bool is_float(Number number) { return number >= Number::float16; }

// The least and the greatest finite value.
std::pair<long double, long double> limits_of(Number number) {
  std::pair<long double, long double> limits{-Half::kLargest, Half::kLargest};
  with_type(number, [&]<class T>(T /*kind*/) {
    if constexpr (std::is_arithmetic_v<T>)
      limits = {std::numeric_limits<T>::lowest(), std::numeric_limits<T>::max()};
  });
  return limits;
}

// The type that the file declares, and the one that its bits are read as. They differ under _Unsigned.
struct StoredType {
  explicit StoredType(const CfVariable& variable) : declared(variable.number()), read(declared) {
    const bool is_signed = !is_float(declared) && limits_of(declared).first < 0;
    if (is_signed && lower_case(variable.text("_Unsigned")) == "true")
      read = static_cast<Number>(static_cast<int>(declared) + 1);
  }

  // The stored number that an attribute's value means, if the type has one. Floats are rounded, since an
  // attribute of one precision is often stored beside data of another.
  std::optional<long double> number_for(long double value) const {
    if (read != declared && value < 0 && value >= limits_of(declared).first)
      value += limits_of(read).second + 1;
    if (read == Number::float16 || read == Number::float32) value = static_cast<float>(value);
    if (read == Number::float16) value = static_cast<float>(Half(static_cast<float>(value)));
    const auto [least, greatest] = limits_of(read);
    const bool exists = value >= least && value <= greatest && (is_float(read) || value == std::trunc(value));
    return exists ? std::optional(value) : std::nullopt;
  }

  Number declared;
  Number read;
};

std::vector<long double> missing_in(const CfVariable& variable, const char* name, const StoredType& type) {
  std::vector<long double> missing;
  for (const long double value : variable.numbers(name).values) {
    if (const std::optional<long double> number = type.number_for(value)) missing.push_back(*number);
    // Doubles that were once floats still hold the float's rounding of it.
    if (type.read == Number::float64 && std::isfinite(static_cast<float>(value)))
      missing.push_back(static_cast<float>(value));
  }
  return missing;
}

// HDF4 defines the same two attributes as scale * (stored - offset). Its calibration call and its converter
// to HDF5 each leave attributes of their own, and NASA asks its products to name their convention.
bool is_packed_as_in_hdf4(const CfVariable& variable) {
  const std::string convention = lower_case(variable.text("packing_convention"));
  if (!convention.empty()) return convention == "non-netcdf";
  return std::ranges::any_of(
      std::array{"calibrated_nt", "scale_factor_err", "add_offset_err", "HDF4_OBJECT_TYPE", "HDF4_REF_NUM"},
      [&](const char* mark) { return variable.has(mark); });
}

// Some converters to NetCDF write every attribute as text.
NumericAttribute packing_attribute(const CfVariable& variable, const char* name) {
  const std::string text = variable.text(name);
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error == std::errc() && *end == '\0' && variable.is_netcdf()) return {.values = {value}};
  return variable.numbers(name);
}

// Other programs use the name scale_factor for how far an image was downsampled: a number for each axis, or
// one integer. Neither packs anything.
std::pair<double, double> scale_and_offset(const CfVariable& variable) {
  const NumericAttribute scale = packing_attribute(variable, "scale_factor");
  const NumericAttribute offset = packing_attribute(variable, "add_offset");
  const auto is_foreign = [&](const NumericAttribute& attribute, const char* name) {
    return attribute.values.size() != 1 && variable.has(name);
  };
  if (is_foreign(scale, "scale_factor") || is_foreign(offset, "add_offset") ||
      (scale.is_integer && offset.values.empty() && !variable.is_netcdf()))
    return {1, 0};
  const double factor = scale.values.empty() ? 1 : static_cast<double>(scale.values[0]);
  const double shift = offset.values.empty() ? 0 : static_cast<double>(offset.values[0]);
  return {factor, shift != 0 && is_packed_as_in_hdf4(variable) ? -factor * shift : shift};
}

// The stored numbers that an attribute gives as bounds; empty unless there are `count` of them.
std::vector<long double> bounds_in(const CfVariable& variable, const char* name, size_t count,
                                   const StoredType& type, const Packing& packing) {
  const NumericAttribute given = variable.numbers(name);
  // Against CF, some archives give packed integers a range in unpacked units, as floats. Taken as stored
  // numbers, it would hide most of the data.
  const auto could_be_unpacked = [&](long double bound) {
    const auto [least, greatest] = limits_of(type.read);
    const long double stored = std::round((bound - packing.offset) / packing.scale);
    return stored >= least && stored <= greatest;
  };
  const bool is_packed = !is_float(type.read) && (packing.scale != 1 || packing.offset != 0);
  if (is_packed && !given.is_integer && std::ranges::all_of(given.values, could_be_unpacked)) return {};
  std::vector<long double> bounds;
  for (const long double value : given.values) {
    const bool is_unbounded = is_float(type.read) && std::abs(value) > limits_of(type.read).second;
    if (const std::optional<long double> number = is_unbounded ? value * INFINITY : type.number_for(value))
      bounds.push_back(*number);
  }
  return given.values.size() == count && bounds.size() == count ? bounds : std::vector<long double>();
}

}  // namespace

Packing cf_packing(const CfVariable& variable) {
  const StoredType type(variable);
  Packing packing{.number = type.read};
  packing.missing = missing_in(variable, "_FillValue", type);
  // A fill value that the type cannot hold counts as none. Floats can hold NaN, which needs no entry.
  const bool lacks_fill =
      packing.missing.empty() && (!is_float(packing.number) || variable.numbers("_FillValue").values.empty());
  // Read as unsigned, the signed type's default would be an ordinary number in the middle of the range.
  if (const auto fill = lacks_fill && type.read == type.declared ? variable.default_fill() : std::nullopt)
    packing.default_fill = type.number_for(*fill);
  std::ranges::copy(missing_in(variable, "missing_value", type), std::back_inserter(packing.missing));
  if (std::ranges::count(packing.missing, packing.default_fill) > 0) packing.default_fill.reset();
  if (packing.default_fill) packing.missing.push_back(*packing.default_fill);
  std::ranges::sort(packing.missing);
  packing.missing.erase(std::unique(packing.missing.begin(), packing.missing.end()), packing.missing.end());

  std::tie(packing.scale, packing.offset) = scale_and_offset(variable);
  std::vector<long double> range = bounds_in(variable, "valid_range", 2, type, packing);
  if (range.empty()) {
    range = {packing.valid_min, packing.valid_max};
    std::ranges::copy(bounds_in(variable, "valid_min", 1, type, packing), range.begin());
    std::ranges::copy(bounds_in(variable, "valid_max", 1, type, packing), range.begin() + 1);
  }
  if (range[0] <= range[1]) std::tie(packing.valid_min, packing.valid_max) = std::pair(range[0], range[1]);
  return packing;
}

}  // namespace ag::storage

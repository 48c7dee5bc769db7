#include "storage/hdf5/cf_packing.h"

#include <charconv>

#include "base/text.h"
#include "storage/hdf5/handle.h"
#include "storage/hdf5/netcdf.h"

namespace ag::storage::hdf5 {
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
  explicit StoredType(const Dataset& dataset)
      : declared(dataset.number_type().value_or(NumberType()).number), read(declared) {
    const bool is_signed = !is_float(declared) && limits_of(declared).first < 0;
    if (is_signed && lower_case(dataset.text_attribute("_Unsigned")) == "true")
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

// What NetCDF leaves where a variable with no _FillValue was never written.
std::optional<long double> default_fill_of(const Dataset& dataset, const StoredType& type) {
  constexpr long double kFloatFill = 9.9692099683868690e36;
  constexpr std::array<long double, 8> kIntegerFills{
      -127, 255, -32767, 65535, -2147483647, 4294967295.0L, -9223372036854775806.0L, 18446744073709551614.0L};
  const LibraryLock lock;
  const Handle properties(H5Dget_create_plist(*dataset.handle()));
  if (is_float(type.read)) {
    double fill = 0;
    H5Pget_fill_value(*properties, H5T_NATIVE_DOUBLE, &fill);
    return fill == kFloatFill || is_netcdf_variable(dataset) ? type.number_for(kFloatFill) : std::nullopt;
  }
  // Read as unsigned, the signed type's fill would be an ordinary number in the middle of the range.
  if (type.read != type.declared || !is_netcdf_variable(dataset)) return {};
  // Bytes have few values to spare, so theirs counts only where the variable was really filled with it.
  H5D_fill_value_t filling{};
  H5Pfill_value_defined(*properties, &filling);
  if (size_of(type.read) == 1 && filling != H5D_FILL_VALUE_USER_DEFINED) return {};
  return kIntegerFills.at(static_cast<size_t>(type.read));
}

std::vector<long double> missing_in(const Dataset& dataset, const char* name, const StoredType& type) {
  std::vector<long double> missing;
  for (const long double value : numeric_attribute(*dataset.handle(), name).values) {
    if (const std::optional<long double> number = type.number_for(value)) missing.push_back(*number);
    // Doubles that were once floats still hold the float's rounding of it.
    if (type.read == Number::float64 && std::isfinite(static_cast<float>(value)))
      missing.push_back(static_cast<float>(value));
  }
  return missing;
}

// HDF4 defines the same two attributes as scale * (stored - offset). Its calibration call and its converter
// to HDF5 each leave attributes of their own, and NASA asks its products to name their convention.
bool is_packed_as_in_hdf4(const Dataset& dataset) {
  const std::string convention = lower_case(dataset.text_attribute("packing_convention"));
  if (!convention.empty()) return convention == "non-netcdf";
  return std::ranges::any_of(
      std::array{"calibrated_nt", "scale_factor_err", "add_offset_err", "HDF4_OBJECT_TYPE", "HDF4_REF_NUM"},
      [&](const char* mark) { return dataset.has_attribute(mark); });
}

// Some converters to NetCDF write every attribute as text.
NumericAttribute packing_attribute(const Dataset& dataset, const char* name) {
  const std::string text = dataset.text_attribute(name);
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error == std::errc() && *end == '\0' && is_netcdf_variable(dataset)) return {.values = {value}};
  return numeric_attribute(*dataset.handle(), name);
}

// Other programs use the name scale_factor for how far an image was downsampled: a number for each axis, or
// one integer. Neither packs anything.
std::pair<double, double> scale_and_offset(const Dataset& dataset) {
  const NumericAttribute scale = packing_attribute(dataset, "scale_factor");
  const NumericAttribute offset = packing_attribute(dataset, "add_offset");
  const auto is_foreign = [&](const NumericAttribute& attribute, const char* name) {
    return attribute.values.size() != 1 && dataset.has_attribute(name);
  };
  if (is_foreign(scale, "scale_factor") || is_foreign(offset, "add_offset") ||
      (scale.is_integer && offset.values.empty() && !is_netcdf_variable(dataset)))
    return {1, 0};
  const double factor = scale.values.empty() ? 1 : static_cast<double>(scale.values[0]);
  const double shift = offset.values.empty() ? 0 : static_cast<double>(offset.values[0]);
  return {factor, shift != 0 && is_packed_as_in_hdf4(dataset) ? -factor * shift : shift};
}

// The stored numbers that an attribute gives as bounds; empty unless there are `count` of them.
std::vector<long double> bounds_in(const Dataset& dataset, const char* name, size_t count,
                                   const StoredType& type, const Packing& packing) {
  const NumericAttribute given = numeric_attribute(*dataset.handle(), name);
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

Packing packing_of(const Dataset& dataset) {
  const StoredType type(dataset);
  Packing packing{.number = type.read};
  packing.missing = missing_in(dataset, "_FillValue", type);
  // A fill value that the type cannot hold counts as none. Floats can hold NaN, which needs no entry.
  if (packing.missing.empty() && (!is_float(packing.number) || dataset.attribute("_FillValue").empty()))
    packing.default_fill = default_fill_of(dataset, type);
  std::ranges::copy(missing_in(dataset, "missing_value", type), std::back_inserter(packing.missing));
  if (std::ranges::count(packing.missing, packing.default_fill) > 0) packing.default_fill.reset();
  if (packing.default_fill) packing.missing.push_back(*packing.default_fill);
  std::ranges::sort(packing.missing);
  packing.missing.erase(std::unique(packing.missing.begin(), packing.missing.end()), packing.missing.end());

  std::tie(packing.scale, packing.offset) = scale_and_offset(dataset);
  std::vector<long double> range = bounds_in(dataset, "valid_range", 2, type, packing);
  if (range.empty()) {
    range = {packing.valid_min, packing.valid_max};
    std::ranges::copy(bounds_in(dataset, "valid_min", 1, type, packing), range.begin());
    std::ranges::copy(bounds_in(dataset, "valid_max", 1, type, packing), range.begin() + 1);
  }
  if (range[0] <= range[1]) std::tie(packing.valid_min, packing.valid_max) = std::pair(range[0], range[1]);
  return packing;
}

}  // namespace ag::storage::hdf5

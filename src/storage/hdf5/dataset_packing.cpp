#include "storage/hdf5/dataset_packing.h"

#include "storage/hdf5/handle.h"
#include "storage/hdf5/netcdf.h"

namespace ag::storage::hdf5 {
namespace {

class DatasetAttributes final : public CfVariable {
 public:
  explicit DatasetAttributes(const Dataset& dataset) : dataset_(dataset) {}

  Number number() const override { return dataset_.number_type().value_or(NumberType()).number; }
  std::string text(const std::string& name) const override { return dataset_.text_attribute(name); }
  bool has(const std::string& name) const override { return dataset_.has_attribute(name); }
  bool is_netcdf() const override { return is_netcdf_variable(dataset_); }

  NumericAttribute numbers(const std::string& name) const override {
    return numeric_attribute(*dataset_.handle(), name);
  }

  // What NetCDF leaves where a variable was never written.
  std::optional<long double> default_fill() const override {
    constexpr long double kFloatFill = 9.9692099683868690e36;
    constexpr std::array<long double, 8> kIntegerFills{-127,
                                                       255,
                                                       -32767,
                                                       65535,
                                                       -2147483647,
                                                       4294967295.0L,
                                                       -9223372036854775806.0L,
                                                       18446744073709551614.0L};
    const LibraryLock lock;
    const Handle properties(H5Dget_create_plist(*dataset_.handle()));
    const Number type = number();
    if (type >= Number::float16) {
      double fill = 0;
      H5Pget_fill_value(*properties, H5T_NATIVE_DOUBLE, &fill);
      return fill == kFloatFill || is_netcdf() ? std::optional(kFloatFill) : std::nullopt;
    }
    if (!is_netcdf()) return {};
    // Bytes have few values to spare, so theirs counts only where the variable was really filled with it.
    H5D_fill_value_t filling{};
    H5Pfill_value_defined(*properties, &filling);
    if (size_of(type) == 1 && filling != H5D_FILL_VALUE_USER_DEFINED) return {};
    return kIntegerFills.at(static_cast<size_t>(type));
  }

 private:
  const Dataset& dataset_;
};

}  // namespace

Packing packing_of(const Dataset& dataset) { return cf_packing(DatasetAttributes(dataset)); }

}  // namespace ag::storage::hdf5

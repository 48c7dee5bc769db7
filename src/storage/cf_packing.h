// What the attributes of NetCDF and the CF conventions make of an array's stored numbers, in any format.
#pragma once

#include "storage/packing.h"

namespace ag::storage {

struct NumericAttribute {
  std::vector<double> as_doubles() const { return {values.begin(), values.end()}; }

  std::vector<long double> values;
  bool is_integer = false;  // by its type
};

// What a format has to tell of an array.
class CfVariable {
 public:
  virtual ~CfVariable() = default;

  virtual Number number() const = 0;

  // Empty if the attribute is absent or of the other kind.
  virtual NumericAttribute numbers(const std::string& name) const = 0;
  virtual std::string text(const std::string& name) const = 0;
  virtual bool has(const std::string& name) const = 0;

  // Whether a program that follows NetCDF's conventions wrote it. Others use some of the names differently.
  virtual bool is_netcdf() const = 0;

  // The number that its format takes for missing where there is no _FillValue.
  virtual std::optional<long double> default_fill() const = 0;
};

// As netCDF4-python applies them. docs/netcdf.md has the rules.
Packing cf_packing(const CfVariable& variable);

}  // namespace ag::storage

#include "io/packing.h"

#include <fmt/ranges.h>

#include "io/handle.h"

namespace ag::io {
namespace {

// What NetCDF leaves in the parts of a variable of floats that were never written, with no attribute to say
// so.
bool has_default_fill(const Dataset& dataset, double fill) {
  const LibraryLock lock;
  double stored = 0;
  return H5Pget_fill_value(*Handle(H5Dget_create_plist(*dataset.handle())), H5T_NATIVE_DOUBLE, &stored) >=
             0 &&
         stored == fill;
}

}  // namespace

Packing::Packing(const Dataset& dataset) : number(dataset.number_type().value_or(NumberType()).number) {
  constexpr double kDefaultFill = 9.9692099683868690e36;
  const bool is_float = number >= Number::float16;
  const bool is_signed = !is_float && static_cast<int>(number) % 2 == 0;
  const bool unsigned_in_signed = is_signed && dataset.text_attribute("_Unsigned") == "true";
  if (unsigned_in_signed) number = static_cast<Number>(static_cast<int>(number) + 1);
  if (is_float && has_default_fill(dataset, kDefaultFill)) missing.push_back(kDefaultFill);
  for (const char* name : {"_FillValue", "missing_value"}) {
    for (const double value : dataset.attribute(name)) {
      if (std::isnan(value)) continue;
      missing.push_back(unsigned_in_signed && value < 0 ? value + std::ldexp(1, 8 * size_of(number)) : value);
      // A fill value of one precision is often stored beside data of the other.
      if (is_float) missing.push_back(static_cast<float>(value));
    }
  }
  std::ranges::sort(missing);
  missing.erase(std::unique(missing.begin(), missing.end()), missing.end());
  for (const auto& [name, value] : {std::pair("scale_factor", &scale), {"add_offset", &offset}}) {
    if (const std::vector<double> given = dataset.attribute(name); !given.empty()) *value = given.front();
  }
}

std::string Packing::describe() const {
  std::vector<std::string> parts;
  if (scale != 1 || offset != 0) parts.push_back(fmt::format("x {:.7g} + {:.7g}", scale, offset));
  if (!missing.empty()) parts.push_back(fmt::format("missing {:.9g}", fmt::join(missing, " or ")));
  return fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace ag::io

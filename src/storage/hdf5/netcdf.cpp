#include "storage/hdf5/netcdf.h"

#include <algorithm>

#include "storage/hdf5/handle.h"

namespace ag::storage::hdf5 {
namespace {

// A scale's REFERENCE_LIST names the datasets that it is attached to, and at which of their dimensions.
int64_t longest_user_of(const Dataset& scale) {
  struct Use {
    hobj_ref_t dataset;
    unsigned dimension;
  };
  const Handle list(H5Aopen(*scale.handle(), "REFERENCE_LIST", H5P_DEFAULT));
  const Handle type(H5Tcreate(H5T_COMPOUND, sizeof(Use)));
  H5Tinsert(*type, "dataset", offsetof(Use, dataset), H5T_STD_REF_OBJ);
  H5Tinsert(*type, "dimension", offsetof(Use, dimension), H5T_NATIVE_UINT);
  std::vector<Use> uses(value_count_of_attribute(*list));
  if (H5Aread(*list, *type, uses.data()) < 0) uses.clear();
  int64_t longest = scale.shape().empty() ? 0 : scale.shape().front();
  for (const Use& use : uses) {
    const Handle user(H5Rdereference2(*scale.handle(), H5P_DEFAULT, H5R_OBJECT, &use.dataset));
    const Shape shape = shape_of_space(*Handle(H5Dget_space(*user)));
    if (use.dimension < shape.size()) longest = std::max(longest, shape[use.dimension]);
  }
  return longest;
}

}  // namespace

bool is_netcdf_variable(const Dataset& dataset) {
  const LibraryLock lock;
  for (const char* mark : {"_NCProperties", "_nc3_strict"}) {
    if (H5Aexists_by_name(*dataset.handle(), "/", mark, H5P_DEFAULT) > 0) return true;
  }
  // Files from before NetCDF 4.4.1 have neither, and show their origin only in their dimensions.
  const auto is_marked = [](const Dataset& object) {
    return object.has_attribute("_Netcdf4Coordinates") || object.has_attribute("_Netcdf4Dimid") ||
           object.only_names_a_dimension();
  };
  for (size_t d = 0; d < dataset.shape().size(); ++d) {
    if (const std::optional<Dataset> scale = dataset.scale(d); scale && is_marked(*scale)) return true;
  }
  return is_marked(dataset);
}

Shape UnlimitedDimensions::shape_of(const Dataset& dataset) {
  const LibraryLock lock;
  Shape shape = dataset.shape();
  std::array<hsize_t, H5S_MAX_RANK> limits{};
  H5Sget_simple_extent_dims(*Handle(H5Dget_space(*dataset.handle())), nullptr, limits.data());
  for (size_t d = 0; d < shape.size(); ++d) {
    if (limits[d] != H5S_UNLIMITED || !is_netcdf_variable(dataset)) continue;
    const std::optional<Dataset> scale = d == 0 && dataset.is_scale() ? dataset : dataset.scale(d);
    if (!scale) continue;
    const auto [known, is_new] = lengths_.try_emplace(scale->identity());
    if (is_new) known->second = longest_user_of(*scale);
    shape[d] = std::max(shape[d], known->second);
  }
  return shape;
}

}  // namespace ag::storage::hdf5

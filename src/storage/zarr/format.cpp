#include "storage/zarr/format.h"

#include <blosc.h>

#include "base/text.h"
#include "storage/zarr/store_container.h"
#include "storage/zarr/store_sink.h"

namespace ag::storage::zarr {
namespace {

bool is_named_as_ome(const fs::path& folder) { return lower_case(folder.filename()).ends_with(".ome.zarr"); }

template <auto kMake, Role kRole>
std::unique_ptr<ArraySink> sink_in_role(const fs::path& path, const Geometry& geometry) {
  return kMake(path, geometry, kRole);
}

}  // namespace

Format group_format() {
  return {
      .name = kGroupFormat,
      .a_file = "a Zarr store",
      .library = std::string("Blosc ") + blosc_get_version_string(),
      .extensions = {".zarr"},
      .output_extensions = {".zarr"},
      .claims_folder = [](const fs::path& folder) { return !is_named_as_ome(folder) && is_store(folder); },
      .open = open_store,
      .create = sink_in_role<group_sink, Role::creates>,
      .join = sink_in_role<group_sink, Role::joins>,
      .images_in = images_in_store};
}

Format ome_format() {
  return {.name = kImageFormat,
          .a_file = "an OME-Zarr image",
          .extensions = {".ome.zarr"},
          .output_extensions = {".ome.zarr", ".zarr"},
          .holds_one_image = true,
          .claims_folder = is_named_as_ome,
          .open = open_store,
          .create = sink_in_role<ome_sink, Role::creates>,
          .join = sink_in_role<ome_sink, Role::joins>,
          .images_in = images_in_store};
}

}  // namespace ag::storage::zarr

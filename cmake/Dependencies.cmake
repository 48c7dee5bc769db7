# What the library links. The installed package reads this too.

find_package(BZip2 REQUIRED)
find_package(cereal REQUIRED)
find_package(fmt REQUIRED)
find_package(HDF5 REQUIRED COMPONENTS C HL)
find_package(hwy REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(PNG REQUIRED)
find_package(Threads REQUIRED)
find_package(tomlplusplus REQUIRED)
pkg_check_modules(codecs REQUIRED IMPORTED_TARGET libdeflate libisal libzstd)
pkg_check_modules(zarr_codecs REQUIRED IMPORTED_TARGET blosc liblz4 liblzma)

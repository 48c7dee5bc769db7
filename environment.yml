# Everything that the build needs, from conda-forge, without root. docs/install.md has the commands.
name: anisogrid
channels:
  - conda-forge
  - nodefaults
dependencies:
  # For a GPU, limit these two to a version that your nvcc accepts, such as "gcc <16" for CUDA 13.0.
  - gcc
  - gxx
  - cmake >=3.25
  - ninja
  - pkg-config
  - blosc
  - bzip2
  - cereal
  - charls
  - cli11
  - fmt
  - gdcm >=3
  - hdf5 * nompi*
  - isa-l
  - libdeflate
  - libhwy
  - liblzma-devel
  - libonnx
  - libpng
  - libprotobuf
  - libtiff
  - lz4-c
  - nlohmann_json
  - openjpeg
  - pugixml
  - tomlplusplus
  - zlib
  - zstd
  # To use a cluster's own MPI, remove this and load its module before building.
  - openmpi
  # HDF5 filters.
  - hdf5plugin

cmake_minimum_required(VERSION 3.25)
# C is for FindHDF5, which compiles a probe.
project(anisogrid VERSION 0.1.0 LANGUAGES C CXX)

option(ANISOGRID_CUDA "Build the CUDA back end if nvcc is found" ON)
option(ANISOGRID_MPI "Build the MPI module if MPI is found" ON)
option(ANISOGRID_TESTS "Build the tests" OFF)
option(ANISOGRID_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(ANISOGRID_WERROR "Treat warnings as errors" OFF)

include(cmake/Targets.cmake)
include(cmake/Cuda.cmake)

find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(HDF5 REQUIRED COMPONENTS C HL)
find_package(hwy REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(PkgConfig REQUIRED)
find_package(PNG REQUIRED)
find_package(tomlplusplus REQUIRED)
pkg_check_modules(codecs REQUIRED IMPORTED_TARGET libdeflate libzstd)
if(ANISOGRID_MPI)
  find_package(MPI COMPONENTS C)
endif()

add_subdirectory(kernels)
add_subdirectory(src)

if(ANISOGRID_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

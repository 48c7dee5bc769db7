cmake_minimum_required(VERSION 3.25)
# C is for FindHDF5, which compiles a probe.
project(anisogrid VERSION 0.1.0 LANGUAGES C CXX)

option(ANISOGRID_CUDA "Build the CUDA back end if nvcc is found" ON)
option(ANISOGRID_MPI "Build the MPI module if MPI is found" ON)
option(ANISOGRID_TESTS "Build the tests" OFF)
option(ANISOGRID_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(ANISOGRID_SANITIZE_THREADS "Build with ThreadSanitizer" OFF)
option(ANISOGRID_WERROR "Treat warnings as errors" OFF)

include(cmake/Targets.cmake)
include(cmake/Cuda.cmake)
include(cmake/Examples.cmake)

include(cmake/Dependencies.cmake)
find_package(CLI11 REQUIRED)
if(ANISOGRID_MPI)
  find_package(MPI COMPONENTS C)
endif()

add_subdirectory(kernels)
add_subdirectory(src)
target_include_directories(ag_cli PRIVATE ${examples_folder})
include(cmake/Library.cmake)
include(cmake/Install.cmake)

if(ANISOGRID_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

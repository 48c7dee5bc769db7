# Enables CUDA if nvcc is found, and sets ANISOGRID_HAS_CUDA.

include(CheckLanguage)
set(ANISOGRID_HAS_CUDA OFF)
if(ANISOGRID_CUDA)
  check_language(CUDA)
endif()
if(NOT ANISOGRID_CUDA OR NOT CMAKE_CUDA_COMPILER)
  message(STATUS "Building without CUDA")
  return()
endif()

execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --version OUTPUT_VARIABLE nvcc_version)
if(NOT nvcc_version MATCHES "release ([0-9]+)" OR CMAKE_MATCH_1 LESS 12)
  message(WARNING "Building without CUDA: C++20 needs nvcc 12 or newer")
  return()
endif()

# Code for sm_75 and for each later generation that this nvcc knows, which its minor versions also run, and PTX
# for those to come. CMake's own "all-major" names generations that nvcc has dropped.
if(NOT CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --list-gpu-code OUTPUT_VARIABLE known)
  string(REGEX MATCHALL "(75|[89]0|1[0-9]0)" generations "${known}")
  list(SORT generations COMPARE NATURAL)
  list(POP_BACK generations newest)
  list(TRANSFORM generations APPEND -real)
  set(CMAKE_CUDA_ARCHITECTURES ${generations} ${newest} CACHE STRING "The GPUs to compile for")
endif()

enable_language(CUDA)
# CMake 3.25 knows no C++20 flag for nvcc.
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_EXTENSIONS OFF)
set(ANISOGRID_HAS_CUDA ON)

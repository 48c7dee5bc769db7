add_library(ag_api INTERFACE)
target_include_directories(ag_api INTERFACE ${PROJECT_SOURCE_DIR})

add_folder(cpu PUBLIC ag_api PRIVATE hwy::hwy OpenMP::OpenMP_CXX)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  # The floor, in place of Highway's scalar target. AVX2 and AVX-512 are chosen at run time.
  target_compile_options(ag_cpu PRIVATE -mssse3)
endif()

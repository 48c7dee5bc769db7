add_library(ag_kernel_api INTERFACE)
target_include_directories(ag_kernel_api INTERFACE ${PROJECT_SOURCE_DIR})

add_folder(threads PUBLIC ag_kernel_api Threads::Threads)

add_folder(cpu PUBLIC ag_kernel_api ag_threads PRIVATE hwy::hwy)
# Panels and packed weights are seen as floats and as bf16 in turn.
target_compile_options(ag_cpu PRIVATE -fno-strict-aliasing)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  # The floor, in place of Highway's scalar target. AVX2 and AVX-512 are chosen at run time.
  target_compile_options(ag_cpu PRIVATE -mssse3)
endif()

if(ANISOGRID_HAS_CUDA)
  file(GLOB cuda_sources CONFIGURE_DEPENDS cuda/*.cu)
  add_library(ag_cuda STATIC ${cuda_sources})
  # The CUDA runtime is linked statically, so the program starts on a machine without CUDA.
  target_compile_options(ag_cuda PRIVATE --expt-relaxed-constexpr -Xptxas=-warn-spills,-warn-lmem-usage
                                         -Xfatbin=-compress-all)
  if(ANISOGRID_WERROR)
    target_compile_options(ag_cuda PRIVATE -Werror=all-warnings)
  endif()
else()
  add_library(ag_cuda STATIC cuda/absent.cpp)
endif()
target_link_libraries(ag_cuda PUBLIC ag_kernel_api)

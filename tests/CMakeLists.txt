find_package(doctest REQUIRED)
find_package(Boost CONFIG REQUIRED COMPONENTS context)

file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.cpp)
add_library(ag_unit_tests OBJECT ${unit_sources})
target_link_libraries(ag_unit_tests PUBLIC ag_api ag_cpu ag_eager doctest::doctest)
set_target_properties(ag_unit_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
set_source_files_properties(unit/main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_executable(anisogrid_tests)
target_link_libraries(anisogrid_tests PRIVATE ag_unit_tests ag_cuda)

# The same tests and the same program, with the CUDA sources running on the host.
add_library(ag_standin OBJECT standin/kernels.cpp standin/runtime.cpp standin/threads.cpp)
target_include_directories(ag_standin PRIVATE standin standin/include)
target_link_libraries(ag_standin PUBLIC ag_kernel_api Boost::context)
# As under nvcc, vector accesses may alias anything.
target_compile_options(ag_standin PRIVATE -Wno-unknown-pragmas -fno-strict-aliasing $<$<CONFIG:Release>:-O2>)

add_executable(standin_tests standin/standin_test.cpp)
target_include_directories(standin_tests PRIVATE standin standin/include)
target_link_libraries(standin_tests PRIVATE ag_unit_tests ag_standin)
add_executable(standin_anisogrid)
target_link_libraries(standin_anisogrid PRIVATE ag_cli ag_standin)
set_target_properties(standin_tests standin_anisogrid PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_custom_target(unit_tests)
add_dependencies(unit_tests anisogrid_tests standin_tests)

function(add_check name environment)
  add_test(NAME ${name} COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${environment}" SKIP_RETURN_CODE 77)
endfunction()

add_check(cpu "" anisogrid_tests)
add_check(cuda "" anisogrid_tests --device=cuda)
add_check(cuda_standin_forward "" standin_tests --device=cuda --test-suite=backend,stand-in)
# The oldest GPU has no bf16 and little shared memory, which changes the kernels chosen.
add_check(cuda_standin_reverse ANISOGRID_STANDIN_ORDER=reverse standin_tests --device=cuda)
add_check(cuda_standin_oldest ANISOGRID_STANDIN_MAJOR=7 standin_tests --device=cuda "--test-case=*each kernel*")

add_check(library "CXX=${CMAKE_CXX_COMPILER}" ${CMAKE_CURRENT_SOURCE_DIR}/install/library.sh ${PROJECT_BINARY_DIR})

# The command-line tests write and read their files with h5py, as users do.
set(ANISOGRID_TEST_PYTHON /usr/bin/python3 CACHE FILEPATH "A Python with pytest, xdist, h5py, nibabel and tifffile")
if(ANISOGRID_SANITIZE)
  set(sanitized "ANISOGRID_SANITIZED=1;")
endif()
add_check(cli "${sanitized}ANISOGRID=$<TARGET_FILE:anisogrid>;ANISOGRID_STANDIN=$<TARGET_FILE:standin_anisogrid>"
          ${ANISOGRID_TEST_PYTHON} -B -m pytest -q --numprocesses 2 -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/cli)

if(ANISOGRID_PYTHON)
  add_check(python "ANISOGRID=$<TARGET_FILE:anisogrid>;PYTHONPATH=${PROJECT_BINARY_DIR}/python"
            ${Python_EXECUTABLE} -B -m pytest -q -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/python)
endif()

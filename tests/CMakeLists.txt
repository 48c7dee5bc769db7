find_package(doctest REQUIRED)

file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(anisogrid_tests ${unit_sources})
target_link_libraries(anisogrid_tests PRIVATE ag_engine ag_selftest ag_cpu doctest::doctest)
set_target_properties(anisogrid_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
set_source_files_properties(unit/main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
add_test(NAME unit COMMAND anisogrid_tests)

# The command-line tests write and read their files with h5py, as users do.
set(ANISOGRID_TEST_PYTHON /usr/bin/python3 CACHE FILEPATH "A Python with pytest, NumPy and h5py")
add_test(NAME cli COMMAND ${ANISOGRID_TEST_PYTHON} -m pytest -q -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/cli)
set_tests_properties(cli PROPERTIES ENVIRONMENT "ANISOGRID=$<TARGET_FILE:anisogrid>;PYTHONDONTWRITEBYTECODE=1")

# ctest runs the two side by side, and a thread that spins while it waits would starve the other's.
set_property(TEST unit cli APPEND PROPERTY ENVIRONMENT OMP_WAIT_POLICY=passive)

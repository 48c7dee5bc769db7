# Library headers take most of the time of compiling and linting, so each folder is one translation unit.
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

# Each folder may include only what it links here.
add_folder(base PUBLIC ag_api fmt::fmt PRIVATE OpenMP::OpenMP_CXX)
target_include_directories(ag_base PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(ag_base PUBLIC AG_VERSION="${PROJECT_VERSION}")

add_folder(config PUBLIC ag_base PRIVATE tomlplusplus::tomlplusplus)
add_folder(io PUBLIC ag_base PRIVATE hdf5::hdf5 hdf5::hdf5_hl PkgConfig::codecs)
add_folder(report PUBLIC ag_base)
add_folder(data PUBLIC ag_config ag_io PRIVATE nlohmann_json::nlohmann_json OpenMP::OpenMP_CXX)
add_folder(model PUBLIC ag_config)
add_folder(selftest PUBLIC ag_model)
add_folder(engine PUBLIC ag_data ag_model ag_report ag_selftest PRIVATE ag_cpu)
add_folder(cli PUBLIC ag_engine PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)

# The engine leaves open which CUDA back end it gets, so that tests can link their stand-in.
add_executable(anisogrid)
target_link_libraries(anisogrid PRIVATE ag_cli ag_cuda)

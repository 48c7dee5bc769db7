# Library headers take most of the time of compiling and linting, so each folder is one translation unit.
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

# A folder may include only those that come before it here, which scripts/check_includes.py checks.
add_folder(base PUBLIC ag_kernel_api fmt::fmt PRIVATE ag_threads)
target_include_directories(ag_base PUBLIC ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(ag_base PUBLIC AG_VERSION="${PROJECT_VERSION}")

add_folder(cluster PUBLIC ag_base PRIVATE ${CMAKE_DL_LIBS})
add_folder(config PUBLIC ag_base PRIVATE tomlplusplus::tomlplusplus)
add_folder(io PUBLIC ag_base PRIVATE hdf5::hdf5 hdf5::hdf5_hl PkgConfig::codecs)
add_folder(data PUBLIC ag_config ag_io PRIVATE nlohmann_json::nlohmann_json)
# For `omp simd`, which needs no OpenMP library.
target_compile_options(ag_data PRIVATE -fopenmp-simd)
add_folder(render PUBLIC ag_base PRIVATE PNG::PNG)
add_folder(graph PUBLIC ag_config)
add_folder(compile PUBLIC ag_graph)
add_folder(selftest PUBLIC ag_compile)
add_folder(device PUBLIC ag_data ag_selftest PRIVATE ag_cpu)
add_folder(model PUBLIC ag_compile ag_data)
add_folder(metrics PUBLIC ag_compile ag_data ag_render)
add_folder(inputs PUBLIC ag_device ag_model)
add_folder(planner PUBLIC ag_inputs)
add_folder(report PUBLIC ag_metrics ag_model)
add_folder(predict PUBLIC ag_planner ag_report)
add_folder(train PUBLIC ag_planner ag_report)
add_folder(api PUBLIC ag_predict ag_train)
add_folder(experiment PUBLIC ag_train PRIVATE nlohmann_json::nlohmann_json)
add_folder(cli PUBLIC ag_api ag_cluster ag_experiment PRIVATE ag_cpu CLI11::CLI11 nlohmann_json::nlohmann_json)

# These have no loops over voxels, and optimising them would only lengthen the build.
foreach(folder config inputs train api experiment cli)
  target_compile_options(ag_${folder} PRIVATE $<IF:$<BOOL:${ANISOGRID_SANITIZE}>,-O0,$<$<CONFIG:Release>:-O1>>)
endforeach()

set(mpi "not built")
if(MPI_C_FOUND)
  set(mpi "built for MPI ${MPI_C_VERSION}")
  add_library(anisogrid_mpi MODULE mpi/mpi_communicator.cpp)
  target_include_directories(anisogrid_mpi PRIVATE ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
  target_compile_definitions(anisogrid_mpi PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
  target_link_libraries(anisogrid_mpi PRIVATE MPI::MPI_C)
  set_target_properties(anisogrid_mpi PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endif()
set(libraries "Highway ${hwy_VERSION}, CLI11 ${CLI11_VERSION}, toml++ ${tomlplusplus_VERSION}, fmt ${fmt_VERSION}")
target_compile_definitions(ag_cli PRIVATE AG_MPI="${mpi}" AG_LIBRARIES="${libraries}")

# The libraries leave open which CUDA back end they get, so that tests can link their stand-in.
add_executable(anisogrid)
target_link_libraries(anisogrid PRIVATE ag_cli ag_cuda)
if(MPI_C_FOUND)
  add_dependencies(anisogrid anisogrid_mpi)
endif()

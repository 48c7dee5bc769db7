# The installed library: one archive, one header, and the package that find_package(anisogrid) reads.

include(CMakePackageConfigHelpers)

# Follows the links from src/api. The project's own targets go into the archive, and it links all the others.
set(pending ag_api ag_cuda)
set(own_targets)
set(dependencies)
while(pending)
  list(POP_FRONT pending item)
  if(NOT item MATCHES "^ag_")
    list(APPEND dependencies ${item})
  elseif(NOT item IN_LIST own_targets)
    get_target_property(type ${item} TYPE)
    if(type STREQUAL STATIC_LIBRARY)
      list(APPEND own_targets ${item})
      get_target_property(links ${item} LINK_LIBRARIES)
      list(APPEND pending ${links})
    endif()
  endif()
endwhile()
list(REMOVE_DUPLICATES dependencies)
list(TRANSFORM own_targets REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE objects)

add_library(anisogrid_archive STATIC ${objects})
add_library(anisogrid::anisogrid ALIAS anisogrid_archive)
add_dependencies(anisogrid_archive ${own_targets})
# So that building the program is enough for `cmake --install`.
add_dependencies(anisogrid anisogrid_archive)
set_target_properties(anisogrid_archive PROPERTIES OUTPUT_NAME anisogrid EXPORT_NAME anisogrid LINKER_LANGUAGE CXX)
target_compile_features(anisogrid_archive INTERFACE cxx_std_20)
target_include_directories(anisogrid_archive INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                                       $<INSTALL_INTERFACE:include>)
target_link_libraries(anisogrid_archive PRIVATE ${dependencies})
if(ANISOGRID_HAS_CUDA)
  target_link_libraries(anisogrid_archive INTERFACE $<INSTALL_INTERFACE:CUDA::cudart_static>)
endif()
target_link_options(anisogrid_archive INTERFACE ${sanitizers})

set(package_folder lib/cmake/anisogrid)
configure_package_config_file(cmake/anisogridConfig.cmake.in anisogridConfig.cmake INSTALL_DESTINATION ${package_folder})
write_basic_package_version_file(anisogridConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(TARGETS anisogrid_archive EXPORT anisogridTargets ARCHIVE DESTINATION lib COMPONENT library)
install(DIRECTORY include/anisogrid DESTINATION include COMPONENT library)
install(EXPORT anisogridTargets NAMESPACE anisogrid:: DESTINATION ${package_folder} COMPONENT library)
install(FILES cmake/Dependencies.cmake ${PROJECT_BINARY_DIR}/anisogridConfig.cmake
              ${PROJECT_BINARY_DIR}/anisogridConfigVersion.cmake DESTINATION ${package_folder} COMPONENT library)

# The archive suits only the versions of its dependencies that it was built with, so packages leave it out.
set(CPACK_INSTALL_CMAKE_PROJECTS ${PROJECT_BINARY_DIR} anisogrid Unspecified /)

# What `cmake --install` writes, and the packages that `cpack` makes of it.

set(private_folder lib/anisogrid)
set(doc_folder share/doc/anisogrid)

# One run path serves the build folder and the installed tree. To change it on installing, CMake would pad it with
# empty entries, which make the loader search the working directory.
set(run_path BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH_USE_LINK_PATH ON)
# It leads to the modules, and to libraries from conda or environment modules. It is the older kind, which a
# library's own dependencies inherit, so that those in the .tar.gz find each other.
set_target_properties(anisogrid PROPERTIES ${run_path} INSTALL_RPATH "$ORIGIN;$ORIGIN/../${private_folder}")
target_link_options(anisogrid PRIVATE LINKER:--disable-new-dtags)
install(TARGETS anisogrid DESTINATION bin)
foreach(module dicom mpi onnx)
  if(TARGET anisogrid_${module})
    set_target_properties(anisogrid_${module} PROPERTIES ${run_path})
    install(TARGETS anisogrid_${module} DESTINATION ${private_folder})
    string(TOUPPER ${module} name)
    set(CPACK_ANISOGRID_${name}_MODULE ${PROJECT_BINARY_DIR}/libanisogrid_${module}.so)
  endif()
endforeach()
# A program that links the library finds the modules likewise.
target_link_options(anisogrid_archive INTERFACE "$<BUILD_INTERFACE:LINKER:-rpath=${PROJECT_BINARY_DIR}>"
                                                "$<INSTALL_INTERFACE:LINKER:-rpath=$<INSTALL_PREFIX>/${private_folder}>")

install(FILES ${example_configs} DESTINATION share/anisogrid/configs)
# Laid out as in the checkout, so that the links between pages hold.
file(GLOB top_pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/*.md)
install(FILES ${top_pages} LICENSE DESTINATION ${doc_folder})
install(FILES data/README.md DESTINATION ${doc_folder}/data)
install(DIRECTORY docs DESTINATION ${doc_folder})

find_file(hdf5_settings H5pubconf.h PATHS ${HDF5_INCLUDE_DIRS} NO_DEFAULT_PATH NO_CACHE REQUIRED)
file(STRINGS ${hdf5_settings} plugin_folder REGEX "define H5_DEFAULT_PLUGINDIR")
string(REGEX REPLACE ".*\"(.*)\".*" "\\1" plugin_folder "${plugin_folder}")

# Debian 12's hdf5-plugin-lzf calls liblzf without linking it, so it loads only into a program that does.
find_library(LZF_LIBRARY liblzf.so.1)
if(LZF_LIBRARY AND EXISTS ${plugin_folder}/liblzf_filter.so)
  target_link_libraries(anisogrid PRIVATE -Wl,--push-state,--no-as-needed ${LZF_LIBRARY} -Wl,--pop-state)
endif()

# In a conda environment, hdf5plugin keeps its filters where only Python looks. A link shows them to HDF5.
cmake_path(APPEND CMAKE_INSTALL_PREFIX lib/hdf5/plugin OUTPUT_VARIABLE conda_plugin_folder)
file(GLOB python_plugins RELATIVE ${CMAKE_INSTALL_PREFIX}/lib/hdf5
     ${CMAKE_INSTALL_PREFIX}/lib/python3.??/site-packages/hdf5plugin/plugins)
if(python_plugins AND plugin_folder STREQUAL conda_plugin_folder)
  list(GET python_plugins 0 python_plugins)
  install(CODE "
    set(folder \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/lib/hdf5\")
    if(NOT EXISTS \${folder}/plugin)
      file(MAKE_DIRECTORY \${folder})
      file(CREATE_LINK ${python_plugins} \${folder}/plugin SYMBOLIC)
    endif()")
endif()

set(CPACK_ANISOGRID_PLUGINS ${plugin_folder})
set(CPACK_ANISOGRID_PROGRAM ${PROJECT_BINARY_DIR}/anisogrid)
set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_FILE_NAME anisogrid-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The anisogrid authors")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Anisotropic graph convolutions on 3-D grids")
set(CPACK_PACKAGE_DESCRIPTION "Trains, evaluates and predicts from TOML configs, and HDF5, NIfTI, DICOM, TIFF or Zarr files.")
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_PROJECT_CONFIG_FILE ${CMAKE_CURRENT_LIST_DIR}/package/Options.cmake)
include(CPack)

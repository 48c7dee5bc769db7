# Adds HDF5's plugins and the shared libraries to the staged .tar.gz. The C library and MPI stay the host's own.

include(${CMAKE_CURRENT_LIST_DIR}/Copying.cmake)

set(top ${CPACK_TEMPORARY_DIRECTORY})
file(GLOB plugins ${CPACK_ANISOGRID_PLUGINS}/*.so)
if(NOT plugins)
  message(WARNING "The .tar.gz will have no HDF5 plugins, since ${CPACK_ANISOGRID_PLUGINS} has none")
endif()
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${CPACK_ANISOGRID_PROGRAM} MODULES ${CPACK_ANISOGRID_DICOM_MODULE} ${CPACK_ANISOGRID_ONNX_MODULE} ${plugins}
     RESOLVED_DEPENDENCIES_VAR libraries PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread|resolv)\\.so")

bundle(${top}/lib/anisogrid ${libraries})
bundle(${top}/lib/anisogrid/plugins ${plugins})
bundle_licences(${top} ${libraries} ${plugins})

file(MAKE_DIRECTORY ${top}/libexec)
file(RENAME ${top}/bin/anisogrid ${top}/libexec/anisogrid)
file(COPY_FILE ${CMAKE_CURRENT_LIST_DIR}/launcher.sh ${top}/bin/anisogrid)

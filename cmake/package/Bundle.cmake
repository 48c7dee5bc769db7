# Adds HDF5's plugins and the shared libraries to the staged .tar.gz. The C library and MPI stay the host's own.

set(top ${CPACK_TEMPORARY_DIRECTORY})
file(GLOB plugins ${CPACK_ANISOGRID_PLUGINS}/*.so)
if(NOT plugins)
  message(WARNING "The .tar.gz will have no HDF5 plugins, since ${CPACK_ANISOGRID_PLUGINS} has none")
endif()
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${CPACK_ANISOGRID_PROGRAM} MODULES ${CPACK_ANISOGRID_DICOM_MODULE} ${CPACK_ANISOGRID_ONNX_MODULE} ${plugins}
     RESOLVED_DEPENDENCIES_VAR libraries PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread|resolv)\\.so")

function(bundle folder)
  file(MAKE_DIRECTORY ${folder})
  foreach(file IN LISTS ARGN)
    cmake_path(GET file FILENAME name)
    file(COPY_FILE ${file} ${folder}/${name})
  endforeach()
endfunction()
bundle(${top}/lib/anisogrid ${libraries})
bundle(${top}/lib/anisogrid/plugins ${plugins})

# The licences of what is bundled, where dpkg knows them.
list(TRANSFORM libraries REPLACE ".*/" "*/" OUTPUT_VARIABLE patterns)
execute_process(COMMAND dpkg-query --search ${patterns} ${plugins} OUTPUT_VARIABLE owners ERROR_QUIET)
string(REGEX MATCHALL "[^\n]+" owners "${owners}")
list(TRANSFORM owners REPLACE ":.*" "")
set(licences ${top}/share/doc/anisogrid/bundled)
foreach(package IN LISTS owners)
  if(EXISTS /usr/share/doc/${package}/copyright)
    bundle(${licences}/${package} /usr/share/doc/${package}/copyright)
  endif()
endforeach()

file(MAKE_DIRECTORY ${top}/libexec)
file(RENAME ${top}/bin/anisogrid ${top}/libexec/anisogrid)
file(COPY_FILE ${CMAKE_CURRENT_LIST_DIR}/launcher.sh ${top}/bin/anisogrid)

# Adds HDF5's plugins and the shared libraries to the tree that is installed for a wheel.
#
# A process loads only one library of each name, so the copies get names of their own. Otherwise h5py might be given
# this HDF5, or Python this OpenSSL, or the other way round.

include(${CMAKE_CURRENT_LIST_DIR}/Copying.cmake)
find_program(patchelf patchelf REQUIRED)

set(top ${CMAKE_INSTALL_PREFIX})
set(folder ${top}/lib/anisogrid)
file(GLOB extension ${top}/_core.*.so)
file(GLOB modules ${folder}/*.so)
# MPI must be the host's own.
list(FILTER modules EXCLUDE REGEX "_mpi\\.so$")
file(GLOB plugins ${plugin_folder}/*.so)
# As must the C and C++ run times, of which a process can have only one.
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${top}/bin/anisogrid MODULES ${extension} ${modules} ${plugins}
     RESOLVED_DEPENDENCIES_VAR libraries
     PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|mvec|dl|rt|pthread|resolv|util|gcc_s|stdc\\+\\+)\\.so")
bundle(${folder} ${libraries})
bundle(${folder}/plugins ${plugins})
bundle_licences(${top} ${libraries} ${plugins})

function(patch file)
  execute_process(COMMAND ${patchelf} ${ARGN} ${file} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

foreach(library IN LISTS libraries)
  cmake_path(GET library FILENAME name)
  set(copy ${folder}/anisogrid-${name})
  file(RENAME ${folder}/${name} ${copy})
  file(CHMOD ${copy} PERMISSIONS OWNER_READ OWNER_WRITE GROUP_READ WORLD_READ)
  patch(${copy} --set-soname anisogrid-${name})
  list(APPEND copies ${copy})
  list(APPEND new_names --replace-needed ${name} anisogrid-${name})
endforeach()

# Debian 12's plugin calls liblzf without linking it.
if(EXISTS ${folder}/plugins/liblzf_filter.so AND EXISTS ${folder}/anisogrid-liblzf.so.1)
  patch(${folder}/plugins/liblzf_filter.so --add-needed liblzf.so.1)
endif()

file(GLOB plugins ${folder}/plugins/*.so)
foreach(file IN LISTS extension modules plugins copies ITEMS ${top}/bin/anisogrid)
  cmake_path(GET file PARENT_PATH place)
  cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${place} OUTPUT_VARIABLE way)
  patch(${file} ${new_names})
  patch(${file} --force-rpath --set-rpath "$ORIGIN/${way}")
endforeach()

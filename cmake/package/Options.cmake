# CPack reads this once for each kind of package.

if(CPACK_GENERATOR STREQUAL TGZ)
  set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/Bundle.cmake)
elseif(CPACK_GENERATOR STREQUAL DEB)
  # CPack's own use of dpkg-shlibdeps would make MPI a dependency.
  function(packages_linked_by result)
    set(folder ${CPACK_PACKAGE_DIRECTORY}/_CPack_Packages)
    file(WRITE ${folder}/debian/control "")
    execute_process(COMMAND dpkg-shlibdeps -O ${ARGN} WORKING_DIRECTORY ${folder} RESULT_VARIABLE failure
                    OUTPUT_VARIABLE line OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_VARIABLE complaints)
    if(failure)
      message(FATAL_ERROR "The .deb needs dpkg-shlibdeps, from dpkg-dev, which failed: ${failure}\n${complaints}")
    endif()
    string(REPLACE "shlibs:Depends=" "" line "${line}")
    set(${result} "${line}" PARENT_SCOPE)
  endfunction()

  packages_linked_by(libraries ${CPACK_ANISOGRID_PROGRAM} ${CPACK_ANISOGRID_DICOM_MODULE} ${CPACK_ANISOGRID_ONNX_MODULE})
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "${libraries}, hdf5-plugin-lzf, hdf5-filter-plugin, hdf5-filter-plugin-blosc-serial")
  # Debian's bitshuffle depends on MPI and Python.
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "bitshuffle")
  if(CPACK_ANISOGRID_MPI_MODULE)
    packages_linked_by(libraries ${CPACK_ANISOGRID_MPI_MODULE})
    string(APPEND CPACK_DEBIAN_PACKAGE_RECOMMENDS ", ${libraries}, mpi-default-bin")
  endif()
endif()

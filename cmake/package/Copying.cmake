# What the .tar.gz and the wheel share, to carry libraries with them.

function(bundle folder)
  file(MAKE_DIRECTORY ${folder})
  foreach(file IN LISTS ARGN)
    cmake_path(GET file FILENAME name)
    file(COPY_FILE ${file} ${folder}/${name})
  endforeach()
endfunction()

# Copies the licences of those files, where dpkg knows them, into the installed tree at `top`.
function(bundle_licences top)
  list(TRANSFORM ARGN REPLACE ".*/" "*/" OUTPUT_VARIABLE patterns)
  execute_process(COMMAND dpkg-query --search ${patterns} OUTPUT_VARIABLE owners ERROR_QUIET)
  string(REGEX MATCHALL "[^\n]+" owners "${owners}")
  list(TRANSFORM owners REPLACE ":.*" "")
  foreach(package IN LISTS owners)
    if(EXISTS /usr/share/doc/${package}/copyright)
      bundle(${top}/share/doc/anisogrid/bundled/${package} /usr/share/doc/${package}/copyright)
    endif()
  endforeach()
endfunction()

# Finds GDCM, whose codecs read compressed DICOM. Its own CMake package fails on Debian unless its tools and
# all of its language bindings are installed too.

find_path(GDCM_INCLUDE_DIR gdcmImage.h PATH_SUFFIXES gdcm-3.2 gdcm-3.1 gdcm-3.0)
set(gdcm_parts)
foreach(part MSFF DSED Common)
  find_library(GDCM_${part}_LIBRARY gdcm${part})
  list(APPEND gdcm_parts ${GDCM_${part}_LIBRARY})
endforeach()

if(GDCM_INCLUDE_DIR AND GDCM_MSFF_LIBRARY)
  add_library(gdcm INTERFACE IMPORTED)
  target_include_directories(gdcm INTERFACE ${GDCM_INCLUDE_DIR})
  target_link_libraries(gdcm INTERFACE ${gdcm_parts})
  file(STRINGS ${GDCM_INCLUDE_DIR}/gdcmConfigure.h gdcm_version REGEX "define GDCM_VERSION ")
  string(REGEX REPLACE ".*\"(.*)\".*" "GDCM \\1" gdcm_version "${gdcm_version}")
else()
  message(WARNING "GDCM was not found, so this build will not read compressed DICOM")
  set(gdcm_version "no GDCM")
endif()

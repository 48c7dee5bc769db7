# Finds the codecs of compressed DICOM. Lossless JPEG needs the builds of libjpeg that come with GDCM. The rest of
# GDCM is not used: it aborts on damaged data, and conda-forge's package lacks its headers.

pkg_check_modules(dicom_codecs IMPORTED_TARGET charls libopenjp2)
find_path(GDCM_JPEG_INCLUDE_DIR gdcmjpeg/16/jpeglib.h PATH_SUFFIXES gdcm-3.2 gdcm-3.1 gdcm-3.0)

if(dicom_codecs_FOUND AND GDCM_JPEG_INCLUDE_DIR)
  target_include_directories(PkgConfig::dicom_codecs INTERFACE ${GDCM_JPEG_INCLUDE_DIR})
  foreach(bits 8 12 16)
    find_library(GDCM_JPEG${bits}_LIBRARY gdcmjpeg${bits} REQUIRED)
    target_link_libraries(PkgConfig::dicom_codecs INTERFACE ${GDCM_JPEG${bits}_LIBRARY})
  endforeach()
  set(has_dicom_codecs ON)
  set(dicom_codec_names "CharLS ${dicom_codecs_charls_VERSION}, OpenJPEG ${dicom_codecs_libopenjp2_VERSION}")
else()
  message(WARNING "CharLS, OpenJPEG or GDCM was not found, so this build will not read compressed DICOM")
  set(dicom_codec_names "no codecs for DICOM")
endif()

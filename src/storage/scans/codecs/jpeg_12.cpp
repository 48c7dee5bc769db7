#include <cstdio>

extern "C" {
#include <gdcmjpeg/12/jpeglib.h>
}

#include "storage/scans/codecs/jpeg-inl.h"

bool ag::storage::scans::dicom::decode_jpeg_12(const Picture& picture) { return decode_jpeg(picture); }

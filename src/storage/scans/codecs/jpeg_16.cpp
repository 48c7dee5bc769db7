#include <cstdio>

extern "C" {
#include <gdcmjpeg/16/jpeglib.h>
}

#include "storage/scans/codecs/jpeg-inl.h"

bool ag::storage::scans::dicom::decode_jpeg_16(const Picture& picture) { return decode_jpeg(picture); }

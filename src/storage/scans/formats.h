// The formats of medical scans and of electron microscopy. docs/scans.md says why no library parses them.
#pragma once

#include "storage/format.h"

namespace ag::storage::scans {

Format nifti_format();
Format nrrd_format();
Format metaimage_format();
Format mrc_format();
Format dicom_format();

}  // namespace ag::storage::scans

#pragma once

#include "storage/scans/dicom_frames.h"
#include "storage/scans/scan.h"

namespace ag::storage::scans::dicom {

// Gives the scan its number type and rescale, and lets it read its values from the frames, a frame at a time.
void set_pixels(Scan& scan, std::vector<Frame> frames);

}  // namespace ag::storage::scans::dicom

#pragma once

#include "storage/scans/dicom_frames.h"
#include "storage/scans/scan.h"

namespace ag::storage::scans::dicom {

// Orders the frames of a series as its array has them, and gives the scan their shape and geometry. Refuses
// unless they fill one regular grid, once or several times.
void stack_frames(std::vector<Frame>& frames, Scan& scan);

}  // namespace ag::storage::scans::dicom

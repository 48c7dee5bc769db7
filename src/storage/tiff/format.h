#pragma once

#include "storage/format.h"

namespace ag::storage::tiff {

Format format();

}  // namespace ag::storage::tiff

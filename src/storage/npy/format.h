#pragma once

#include "storage/format.h"

namespace ag::storage::npy {

Format format();

}  // namespace ag::storage::npy

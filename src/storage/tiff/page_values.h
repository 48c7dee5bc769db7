#pragma once

#include <span>

#include "storage/tiff/pages.h"

namespace ag::storage::tiff {

// Fills a block of a plane, in this machine's byte order. Both shapes are along the page's axes, and the
// block has all of a pixel's interleaved samples. Any thread may call this.
void read_block(const Plane& plane, const Shape& origin, const Shape& block, std::span<std::byte> values);

}  // namespace ag::storage::tiff

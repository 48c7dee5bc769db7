#pragma once

#include <cstddef>

namespace ag {

inline constexpr size_t kHugePage = size_t{2} << 20U;

// Makes the first touch of a large array several times quicker. It covers the huge pages that lie wholly
// inside.
void ask_for_huge_pages(void* first, size_t bytes);

}  // namespace ag

#include "base/huge_pages.h"

#include <sys/mman.h>

#include <memory>

namespace ag {

void ask_for_huge_pages(void* first, size_t bytes) {
  if (std::align(kHugePage, kHugePage, first, bytes))
    madvise(first, bytes - bytes % kHugePage, MADV_HUGEPAGE);
}

}  // namespace ag

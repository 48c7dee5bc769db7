#pragma once

#include "experiment/init_findings.h"

namespace ag {

// The commented config, for a file in `folder`.
std::string format_findings(const DataLayout& layout, const Findings& found,
                            const std::filesystem::path& folder);

}  // namespace ag

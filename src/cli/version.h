#pragma once

#include <string>

namespace ag {

// The program's version, its back ends as they are on this machine, and its libraries.
std::string describe_version();

}  // namespace ag

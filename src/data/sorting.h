#pragma once

#include <vector>

namespace ag {

// Ascending. There must be no NaN. For a survey's sample of some thousands of values, it is
// several times as quick as std::sort, which would be the slowest part of predicting a small volume.
void sort_numbers(std::vector<double>& values);

}  // namespace ag

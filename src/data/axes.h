// Which of a dataset's dimensions is which: a letter of n, t, c, z, y and x for each.
#pragma once

#include "storage/array_source.h"

namespace ag {

// The second index of a tensor's components, which follows c. Users never type it.
inline constexpr char kSecondIndex = 'k';

struct Axes {
  std::string letters;
  std::string source;  // where they come from, in words
  bool t_is_ensemble = false;
};

// What in a file may identify an axis. Models of format 1 learnt from files that were read by names alone,
// and must go on seeing them so.
enum class AxisClues { names, all };

// From `given`, which is data.axes, else from the file, else (c,) z, y, x. Refuses where that is in doubt.
// `channels` is how many the dataset is known to have, or 0.
Axes input_axes(const storage::ArraySource& dataset, const std::string& given, int channels,
                AxisClues clues = AxisClues::all);

// The ways to read a dataset that goes with such an input, the likeliest first. There is at least one.
std::vector<Axes> companion_axes(const storage::ArraySource& dataset, const std::string& given,
                                 const Axes& input, AxisClues clues = AxisClues::all);

// Whether the dataset says that it is the same at every step, for 't', or in every sample, for 'n'. These are
// the attributes of The Well.
bool is_stated_constant(const storage::ArraySource& dataset, char letter);

// The axes with time steps in place of the channels, if the dataset's format leaves open which they are.
Axes preferring_time(Axes axes, const storage::ArraySource& dataset);

// Whether the file itself says that one of its dimensions is channels.
bool names_channel_axis(const storage::ArraySource& dataset);

}  // namespace ag

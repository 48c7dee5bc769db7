// From the label values in files to the class indices that a model works with. `place` names the target in
// messages.
#pragma once

#include "config/config.h"
#include "data/block.h"

namespace ag {

// The whole number that a value such as 0.99999994 was before float arithmetic, or else the value itself.
double without_rounding_error(double value);

// The label of a voxel at which no channel of a one-hot target is set.
inline constexpr int64_t kNoChannel = -1;

// Whether a channel of a one-hot target is set, so that 255 and a smoothed 0.9 both count.
inline bool is_hot(double value) { return value > 0.5; }

// Refuses a one-hot target that lacks a channel for one of data.classes, since its others may have shifted.
void require_one_hot_channels(int channels, const DataConfig& data, const std::string& place);

// Sets each voxel's label: the index of the channel that is set. `values` is (voxel, channel).
void decode_one_hot(std::span<const double> values, int channels, const std::string& place,
                    std::span<double> labels);

// From 2^53 on, several integers round to one double.
inline bool may_be_rounded(double label) { return std::abs(label) >= 0x1p53; }

// Replaces such labels so that two are equal, or equal to data.ignore_label or data.background, only if the
// integers in the file are. `stored` has those, or 0 for a label that is stored as a float.
void separate_large_labels(std::span<double> labels, std::span<const int64_t> stored, const DataConfig& data);

// For a target of object ids that holds -1: refuses unless the config says what that is.
void require_meaning_of_minus_one(const DataConfig& data, const std::string& place);

// Makes data.ignore_label NaN, and applies any data.target_transform but `instances`. `values` is (voxel,
// channel); a one-hot target has been decoded already.
void transform_labels(std::vector<double>& values, const Extent& extent, const DataConfig& data,
                      const std::string& place);

// Fills the block's labels with the values that occur, and its target with indices into them.
void index_labels(std::span<const double> values, const std::string& place, Block& block);
void require_few_labels(size_t count, const std::string& place);

// Fills the block's target with a channel of 0 and 1 for each label. Any one other value, such as 255, is
// taken for 1.
void flag_labels(std::span<const double> values, const std::string& place, Block& block);
void note_flag_value(std::vector<double>& known, size_t channel, double value, const std::string& place);

// Fills in data.classes and data.background where they are not given, from the labels that occur.
void resolve_classes(DataConfig& data, const std::vector<int64_t>& found, const std::string& place);

// Refuses a label that is not among the classes.
int class_index(int64_t label, const std::vector<int64_t>& classes, const std::string& place);

// Makes the block's labels `classes`.
void use_classes(Block& block, const std::vector<int64_t>& classes, const std::string& place);

}  // namespace ag

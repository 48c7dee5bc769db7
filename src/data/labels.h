// From the label values in files to the class indices that a model works with. `place` names the target in
// messages.
#pragma once

#include "config/config.h"
#include "data/block.h"

namespace ag {

// Makes data.ignore_label NaN, and applies data.target_transform. `values` is (voxel, channel).
void transform_labels(std::vector<double>& values, const Extent& extent, const DataConfig& data);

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

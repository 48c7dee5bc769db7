// Finds, from their names alone, how files make up cases.
#pragma once

#include "config/config.h"

namespace ag {

// What each case has, as patterns such as "images/{case}" that start from `root`.
struct CaseRoles {
  std::filesystem::path root;
  std::vector<std::string> images;  // at least one
  std::vector<std::string> labels;  // those whose names say so
  std::filesystem::path image_example;
  std::filesystem::path label_example;  // empty without labels
};

// `label_folder` is one that the user has said holds the labels, or empty. Nothing if no files go together.
std::optional<CaseRoles> find_case_roles(std::span<const PathSpec> specs,
                                         const std::filesystem::path& label_folder);

// Sets data.input and data.target, and narrows data.train and data.validation to the first input's folder.
// Returns the patterns that are not used. Asks where the names leave a doubt.
std::vector<std::string> take_case_roles(const CaseRoles& roles, bool is_input_given, DataConfig& data);

}  // namespace ag

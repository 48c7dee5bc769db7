#include "inputs/usual_datasets.h"

#include <algorithm>

#include "base/text.h"

namespace ag {

const UsualNames kInputNames{"raw", "image", "images", "img", "input", "inputs", "volume", "data"};
const UsualNames kTargetNames{"label",        "labels",      "target", "targets", "segmentation", "seg",
                              "ground_truth", "groundtruth", "gt",     "truth",   "annotation"};
const UsualNames kMaskNames{"active", "actnum", "valid", "mask"};

std::string base_name_of(const std::string& dataset) {
  return lower_case(dataset.substr(dataset.rfind('/') + 1));
}

std::string dataset_named(std::span<const std::string> datasets, const UsualNames& names) {
  for (const std::string& name : names) {
    std::vector<std::string> found;
    std::ranges::copy_if(datasets, std::back_inserter(found),
                         [&](const std::string& dataset) { return base_name_of(dataset) == name; });
    if (!found.empty()) return found.size() == 1 ? found.front() : "";
  }
  return {};
}

bool is_called(const std::string& dataset, const UsualNames& names) {
  return std::ranges::count(names, base_name_of(dataset)) > 0;
}

bool lies_in_group_called(const std::string& dataset, const UsualNames& names) {
  const std::string path = "/" + lower_case(dataset);
  return std::ranges::any_of(
      names, [&](const std::string& name) { return path.find("/" + name + "/") != std::string::npos; });
}

}  // namespace ag

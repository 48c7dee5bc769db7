// What the formats whose files hold a single image share in reading them.
#pragma once

#include <map>

#include "storage/container.h"

namespace ag::storage {

// How the stems of the program's outputs end.
inline constexpr const char* kPredictionsEnding = "_predictions";
inline constexpr const char* kProbabilitiesEnding = "_probabilities";

// The attributes that say what a prediction was made from, as a line of under 80 ASCII letters, which fits
// into any header. Empty if they are not there.
std::string output_mark(const std::map<std::string, std::string>& attributes);

class OneImageContainer final : public Container {
 public:
  static constexpr const char* kName = "image";

  // `remarks` is any text of the file's header in which an output_mark() would be.
  OneImageContainer(std::filesystem::path path, std::shared_ptr<const ArraySource> image,
                    std::string_view remarks = {});

  const std::filesystem::path& path() const override { return path_; }
  bool holds_one_image() const override { return true; }
  std::vector<std::string> names() const override { return {kName}; }
  bool has(const std::string& name) const override;
  std::shared_ptr<const ArraySource> open(const std::string& name, const std::string& key) const override;
  std::string text_attribute(const std::string& name) const override;

  // The image is the input, whatever the datasets were called that a model was trained on.
  std::vector<std::string> names_for(const std::string& key,
                                     std::vector<std::string> configured) const override;

 private:
  std::filesystem::path path_;
  std::shared_ptr<const ArraySource> image_;
  std::map<std::string, std::string> attributes_;
};

// The files in a folder that may be slices of a series, in no order. Hidden ones and the program's outputs
// are left out.
std::vector<std::filesystem::path> series_candidates(const std::filesystem::path& folder);

}  // namespace ag::storage

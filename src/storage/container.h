#pragma once

#include <filesystem>

#include "storage/array_source.h"

namespace ag::storage {

// The attribute by which the program marks its predictions.
inline constexpr const char* kVersionAttribute = "anisogrid_version";

// And those that say what one was made from.
inline constexpr const char* kModelDigestAttribute = "model_digest";
inline constexpr const char* kInputDigestAttribute = "input_digest";

// Named arrays that are kept together: an open file, or arrays in memory. A name may start with a slash or
// not. Every failure is an InputError that names the file and the cause.
class Container {
 public:
  virtual ~Container() = default;

  virtual const std::filesystem::path& path() const = 0;

  // Whether the file as a whole stands for one array, whose name then means nothing to its user.
  virtual bool holds_one_image() const { return false; }

  // Of all arrays, including those that cannot be opened.
  virtual std::vector<std::string> names() const = 0;

  // Whether an array, or a group of them, has that name and can be opened.
  virtual bool has(const std::string& name) const = 0;

  // The array outlives the container. `key` is the config key that asked for it, if any, for messages.
  virtual std::shared_ptr<const ArraySource> open(const std::string& name, const std::string& key) const = 0;

  // The arrays that serve a config key, such as data.input. They are those that the config names, unless they
  // were handed over for that purpose.
  virtual std::vector<std::string> names_for(const std::string& /*key*/,
                                             std::vector<std::string> configured) const {
    return configured;
  }

  // Whether an array only serves others, as coordinates do, and so is no volume.
  virtual bool is_auxiliary(const std::string& /*name*/) const { return false; }

  // One that was given to ArraySink::set_attribute, or nothing.
  virtual std::string text_attribute(const std::string& /*name*/) const { return {}; }

  // Of the group or array called `owner`, which is empty for the file itself. Empty if there is none.
  virtual std::vector<double> numeric_attribute(const std::string& /*owner*/,
                                                const std::string& /*name*/) const {
    return {};
  }

  // Whether the program wrote it: a prediction, a model or a checkpoint.
  virtual bool is_own_output() const { return !text_attribute(kVersionAttribute).empty(); }
};

}  // namespace ag::storage
